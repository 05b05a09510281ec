"""Cross-validation of the discriminants, by taking held-out rows out of one fit on all the rows.

`linear` and `kernel` pick the cheapest exact method, and fill in `held_out_scores`. A split that
no method scores safely stays open, and is refitted.
"""
