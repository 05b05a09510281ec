"""Finds exact principal axes.

`centred_rows` holds the data, as statistics or as dense or sparse rows. `eigensolvers` finds axes,
with `block_lanczos` if they are few, and bounds their rounding. `deflation` measures again those
that the bound leaves in doubt.
"""
