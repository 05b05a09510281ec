"""The training of `Perceptron`: stochastic gradient descent, one row at a time.

`loops` is the compiled rule. `driver` holds the models' state, and runs the passes in slices.
"""
