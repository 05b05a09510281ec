"""Tables with named columns: the model that takes them, and the reader of their files.

`classifier` is the pipeline that the commands save, and `encoders` are its first step. They work on
data frames, and need neither Arrow nor `reader`. `spelling` is shared by both sides, so that a
model compares names and categories just as the reader does.
"""
