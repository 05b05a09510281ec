"""Finds the nearest rows: screen in float32, then measure what is left in float64.

`exact` searches dense rows, and picks the search path by its `costs`. `sparse` and `other_metrics`
serve the rows and the distances that it cannot embed.

`approximate` serves ``recall < 1`` from an `inverted_file`, as its `calibration` says. Both build
on `embedding`, which maps rows to the screen's space and bounds the rounding, and on `index`, which
packs them under a k-d tree. `blocks` joins the searches of rows that came at different times, and
`metrics` translates the parameters. Those are drivers; all compiled code is in `loops`.
"""
