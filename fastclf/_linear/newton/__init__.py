"""Newton's method for penalised linear models.

The parameters, `theta`, have one row for each feature and a last row of intercepts, and one column
for each decision value. `driver` minimises a `problem.Loss` plus a penalty, and sees the data only
through that loss. `losses` has the losses of rows in memory, which run the loops in `passes`.
Where a Hessian is dear, `lbfgs` goes first. Both precondition with `inverses` and `factors`.
"""
