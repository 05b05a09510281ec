"""Logistic regression and the perceptron."""

from fastclf._core.public_paths import publish
from fastclf.linear_model._logistic import LogisticRegression
from fastclf.linear_model._logistic_cv import LogisticRegressionCV
from fastclf.linear_model._perceptron import Perceptron
from fastclf.linear_model._summary import Summary

__all__ = ["LogisticRegression", "LogisticRegressionCV", "Perceptron", "Summary"]

publish(__name__)
