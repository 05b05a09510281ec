"""The model to keep, and what there is to know about it.

`model` tunes one family on all the rows, fits it and sets its threshold. That rests on held-out
`probabilities` under the same parameters, as do the `diagnostics`. `importance` shuffles columns.
"""
