"""Finds the nearest rows: screen in float32, then measure what is left in float64.

`exact` has a searcher for each kind of input, and picks the search path. `approximate` adds an
inverted file for ``recall < 1``. Both build on `embedding`, which maps rows to the screen's space
and bounds the rounding, and on `index`, which packs them under a k-d tree. `metrics` translates
the parameters. Those are drivers; all compiled code is in `loops`.
"""
