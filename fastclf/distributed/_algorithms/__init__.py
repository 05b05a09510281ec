"""One distributed fit for each kind of model, each equal to the fit on one machine.

`scatter` (LDA, PCA), `summed_loss` (linear models) and `kernel_svm` (through `cascade`) end in an
ordinary estimator. `sharded_neighbors` leaves its rows on the workers.
"""
