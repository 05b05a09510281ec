"""The solver of `LinearSVC` and `LinearSVR` with L2, which works on w and never forms a kernel.

`solver` is the driver. It tries one of two compiled methods, `small_newton` or
`coordinate_descent`, and finishes with the Newton's method that all the linear models share, or
with `interior_point`. `intercept` settles the hinge's. `regression` puts the problem of `LinearSVR`
into the same form.
"""
