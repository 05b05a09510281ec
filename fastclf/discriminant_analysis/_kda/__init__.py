"""The kernel discriminant, as a ridge regression on kernel columns.

`optimal_scoring` is the method. `basis` supplies the columns, and `packed_cholesky` solves the
system in half a matrix of memory.
"""
