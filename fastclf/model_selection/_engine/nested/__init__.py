"""Validates a meta-estimator that itself validates: a search, a calibration or a tuned threshold.

`fits` joins the inner fits of many outer splits into one list, over the rows of the whole table,
and hands it back to the engine. So such estimators nest in each other to any depth. `searches`
submits a list for each round, and then the winners. `postprocessing` submits a single list, and
lets the estimator turn its outputs into its own. `run` picks between the two.

Whatever fails or is unusual is left out, and that outer split is then refitted.
"""
