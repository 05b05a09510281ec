"""Runs every candidate on every split: through an estimator's shortcut, or else by refitting."""
