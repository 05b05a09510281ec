"""Compiled loops over many small splits.

`downdate` works on the hat matrix. The others fit each split from its `split_scatter`:
`linear_fits`, with `reduced_rank`, and `quadratic_fits`. `wide_fits` needs no scatter matrix.
`kernel_fits` factorises each split's part of a kernel matrix.
"""
