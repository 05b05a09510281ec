"""Support vector machines."""

from fastclf._core.public_paths import publish
from fastclf.svm._l1_min_c import l1_min_c
from fastclf.svm._linear_svc import LinearSVC
from fastclf.svm._linear_svr import LinearSVR
from fastclf.svm._nu_svc import NuSVC
from fastclf.svm._nu_svr import NuSVR
from fastclf.svm._one_class import OneClassSVM
from fastclf.svm._svc import SVC
from fastclf.svm._svr import SVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]

publish(__name__)
