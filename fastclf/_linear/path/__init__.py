"""Many fits of a penalised linear model, one to a thread, each along a path of penalties.

`driver` is the way in. A fit is a list of rows of one table, and each penalty starts from the
solution to the last. The compiled solvers are `quasi_newton` for L2, with its `preconditioner` and
its `margin_rows`, and `proximal_newton` for L1 and the elastic net, with its `screening`. They take
the ordinary cases, and call a fit converged only on a check of its slopes. `newton.driver` finishes
what they leave.

Here the parameters are flat: those of `newton`, row after row.
"""
