"""Subclasses of our estimators that follow scikit-learn's conventions and make its random draws.

The patch fits these, because the author of the script chose none of ours.
"""
