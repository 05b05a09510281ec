"""Hart's condensing: the search's dense scan, over panels that grow as rows are kept.

`hart` drives the passes, and `loops` is compiled.
"""
