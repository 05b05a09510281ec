"""Cross-validation of the discriminants.

`linear`, `quadratic` and `kernel` each try their exact methods, cheapest first, and fill in
`held_out_scores`. A split that no method scores safely stays open, and is refitted.

| Method | Suits |
| --- | --- |
| `hat_matrix`, `leave_one_out` | few rows held out: one fit on all the rows is downdated |
| `small_fits` | any splits, scalings and labels: a compiled fit for each, one to a thread |
| `split_statistics` | large splits: the estimator's own fit, from statistics |
"""
