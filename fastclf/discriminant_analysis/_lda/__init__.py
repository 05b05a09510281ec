"""The two steps of a linear discriminant: the shared `covariance`, then Fisher's `directions`.

Both work from scatter statistics where they can, so chunks and splits need no second solver.
"""
