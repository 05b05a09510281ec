"""The compiled loops of the search. Each offers rows to a `heap`, by the one float64 `distance`.

`traversal` chooses which rows a query meets, by boxes or by its nearest `cells`, and `dense_scan`
screens them. It measures each that passes, or puts it on a `shortlist` or a list for `rerank`.
`sparse_scan` and `brute_force` need no index. `build_index` embeds, partitions and packs.
`neighborhoods` orders the results. `one_query` joins the steps of an approximate search.
"""
