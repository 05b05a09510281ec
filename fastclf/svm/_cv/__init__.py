"""Cross-validation of the kernel SVMs without refitting from scratch.

`shortcut` picks one of three ways by their estimated cost:

- `paths`: the distances of a split's rows go into `tables`, which serve every gamma and every C.
- `leave_out`: splits that hold out a few rows all start from one solution.
- `large_splits`: `SVC`'s own solver, with each C starting from the one below.

The first two run many fits side by side, one to a thread, in the compiled `loops`. They serve every
kernel SVM, through the one layout in `dual_form`. Under `paths`, `platt` adds probabilities.
"""
