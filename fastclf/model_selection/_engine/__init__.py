"""Runs a list of fits: every candidate on every split.

`run` groups the candidates that share work, and spreads the groups. `groups` takes many splits at
once through the steps that the engine knows, to the last step's own compiled code. `refits` fits
any other step once for each split, hands the outputs to `groups`, and fits in Python whatever is
left. `nested` turns a search, a calibration or a tuned threshold within splits into such lists.
"""
