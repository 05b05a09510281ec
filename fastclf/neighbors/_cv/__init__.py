"""Cross-validation without a fit for each split.

Leaving rows out changes no distance, and a scaler changes them little, so a split's neighbours are
among the first survivors in one table of neighbours among all the rows. `splits` finds them there,
or by a scan or a search where that is cheaper. `shortcut` turns them into each candidate's
outputs, and declines what `near_ties` says that rounding could decide. `leave_p_out` averages over
all splits in closed form.
"""
