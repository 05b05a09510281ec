"""Cross-validation of `LogisticRegression`, with every split started from the fit to all rows.

`shortcut` is the way in, and restarts Newton's method on each split. `leave_out` solves many small
splits at once from one Hessian, with the compiled `gradient_loops`.
"""
