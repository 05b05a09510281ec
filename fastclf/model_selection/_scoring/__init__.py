"""Reduces held-out predictions to scores.

`scores` is the reduction for any scorer. `split_metrics` recognises the common ones, which
`label_metrics`, `ranking_metrics` and `loss_metrics` compute for all the `segments` of a batch.
"""
