"""Draw settings from the whole space, and look for one in which scikit-learn does better.

`settings` draws a setting: a shape of data from `data`, and a call from `estimators` or `tools`.
`job` runs it for one library, in a process of `worker`. `contest` times the two sides, and judges
their answers with `answers` and `objectives`, their `memory`, and a loss by the `excuses`.
"""
