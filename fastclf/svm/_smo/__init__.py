"""The solver of the kernel SVMs: SMO on working sets of hundreds of variables.

`dual_problem` states the problem, and `one_vs_one` sets one up for each pair of classes.
A problem with `nu` begins at `nu_start`, and `NuSVC`'s ends with `unit_margin`.

The drivers: `solver` picks the precision and the cache, and runs `decomposition`, which repeats one
`iteration` and then updates the `residuals`, on the fly or from the `kernel_cache`. An iteration is
compiled: it chooses a `working_set` and solves that `subproblem`. Variables that were set aside
catch up through `shrinking`.

On many rows with a Gaussian kernel, `local_passes` take the place of `residuals`, and `regions` may
do most of the search, with working sets from one `neighbourhood` each.

The search is in float32 where that is enough. `certificate` makes its result exact in float64, and
`rounding_error` allows for what float64 itself could hide. A linear kernel that even float64 cannot
resolve goes to `primal_fallback`. The `time_budget` says which of these passes `max_time` allows.
"""
