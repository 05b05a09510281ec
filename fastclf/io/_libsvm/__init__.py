"""LIBSVM's model files: `text` is their syntax, and `convert` maps them to the kernel SVMs.

A model that is read is built by the kinds of `_format`, so it passes a saved model's checks.
"""
