"""Finds exact principal axes.

`centred_rows` holds the data, as statistics or as sparse rows. `eigensolvers` finds axes and bounds
their rounding, and `deflation` measures again those that the bound leaves in doubt.
"""
