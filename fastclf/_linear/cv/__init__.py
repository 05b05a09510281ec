"""Cross-validation of the linear classifiers whose loss is smooth.

`shortcut` is the way in. It hands batches of splits to `path`, which fits one to a thread and takes
each through the candidates' penalties. Splits that hold out only a few rows go first to
`leave_out`, which solves many at once from one Hessian, with the compiled `gradient_loops`.
"""
