"""The ways between scikit-learn and fastclf.

`counterparts` says how each of our classes and functions matches scikit-learn's of the same name.
`convert` applies that to whole models, and `patch` applies it to every call of a running script.

These modules alone may use scikit-learn's solvers, and the private attributes of its fitted models.
"""
