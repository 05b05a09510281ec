"""Cross-validation from one table of neighbours among all the rows.

Leaving rows out changes no distance, so a split's neighbours are the first survivors in the table.
`splits` reads them off for given splits, and `leave_p_out` averages over all splits in closed form.
Each has its compiled loops beside it.
"""
