"""The compiled loops of the search. Each offers rows to a `heap`, by the one float64 `distance`.

`traversal` chooses which rows a query meets, and `dense_scan` screens them. `sparse_scan` and
`brute_force` need no index. `build_index` embeds, partitions and packs.
"""
