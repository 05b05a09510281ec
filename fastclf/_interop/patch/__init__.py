"""Runs scikit-learn's public names on fastclf, and on scikit-learn wherever fastclf refuses.

`switch` replaces the names as `import_hook` reports each package. What replaces a name is a
*stand-in*, from `functions` or `estimators`, and each of its calls goes through `fallback`, which
tells `report`. `script` is ``fastclf run``.

An estimator's stand-in is a subclass of scikit-learn's class, and holds scikit-learn's own fitted
attributes, converted after each of our fits. So all of scikit-learn's code works on it, and its
pickle needs no fastclf. Our model, its *delegate*, is kept aside by `delegates`, and `shortcuts`
lets validation reach it.
"""
