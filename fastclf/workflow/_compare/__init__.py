"""Tuning and ranking the families of models, by nested cross-validation.

`families` lists the models with their `grids`, and `task` holds the rows. `cv_plan` draws the outer
splits, by `splitting`. `nested_cv` runs them, with `tuning` as its inner loop, and both reach the
validation engine through `held_out`. `ranking` sums them up by `scores`, with their `uncertainty`
and each one's `operating_point`. `leaks` looks for reasons to doubt it all. Within this folder, a
class is its position among the sorted labels.
"""

from fastclf._core.public_paths import old_names

__getattr__ = old_names("workflow._compare")  # Pickles name `compare` by this path.
