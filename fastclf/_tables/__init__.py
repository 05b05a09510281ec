"""Tables with named columns: the model that takes them, and the reader of their files.

`classifier` is the pipeline that the commands save, and `encoders` are its first step. They work on
data frames, and need Arrow and `reader` only for numbers that come as text. `spelling` and `frames`
are shared by both sides, so that a model matches columns and categories just as the reader does.
"""
