"""Hart's condensing: the search's dense scan, over panels that grow as rows are kept.

`hart` drives the passes, and `loops` is compiled. `sparse_hart` does with the sparse search.
"""
