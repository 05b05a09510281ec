"""Cross-validation of `SVC` without refitting from scratch.

`shortcut` is the way in: it solves folds side by side on one kernel, each C from the one below.
`leave_out` answers many small splits from the solution on all the rows.
"""
