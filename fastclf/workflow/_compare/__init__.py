"""Tuning and ranking the families of models, by nested cross-validation.

`families` lists the models and their grids, and `cv_plan` draws the outer splits. `nested_cv` runs
them, with `tuning` as its inner loop, and `ranking` sums them up by `scores`. Within this folder,
a class is its position among the sorted labels.
"""

from fastclf._core.public_paths import old_names

__getattr__ = old_names("workflow._compare")  # Pickles name `compare` by this path.
