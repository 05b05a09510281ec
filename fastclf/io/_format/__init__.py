"""The format of a saved model, which holds no code and is checked in full on loading.

A `kind` takes one class apart and builds it again, by the `fields` that `kinds` lists for it.
`values` turns those into JSON values and arrays, and `container` turns these into bytes.
"""
