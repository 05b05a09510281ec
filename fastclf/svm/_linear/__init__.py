"""The solver of `LinearSVC`, which works on w and never forms a kernel.

`solver` is the driver. It tries one of two compiled methods, `small_newton` or
`coordinate_descent`, and finishes with the Newton's method that all the linear models share.
"""
