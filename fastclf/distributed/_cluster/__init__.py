"""The rows on the cluster, and the work sent to them. Nothing here knows an estimator.

`blocks` takes Dask collections apart, `chunks` checks and counts the parts where they are, and
`labels` unites their classes. All of it runs as `tasks`.
"""
