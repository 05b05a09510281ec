"""From a fitted kernel SVM to predictions.

`decision_function` gives a value for each pair of classes through the tile, and
`linear_decision_function` through a matrix product. `voting` and `probability` turn those values
into classes and probabilities. Many queries to a Gaussian kernel may need only `nearby_vectors`.
"""
