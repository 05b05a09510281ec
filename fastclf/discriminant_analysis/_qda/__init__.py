"""The steps of a quadratic discriminant, which gives each class a Gaussian of its own.

`statistics` reduces the rows to each class's mean and scatter. The regularised covariances then
take one of two forms, which answer the same questions: `full_rank` holds a triangular whitener for
each class, and `low_rank` a diagonal and a few axes, where all classes have far fewer rows than
features. `loops` has the compiled code.
"""
