"""Showing the `contents` of a comparison: as `text`, in `plain_types`, or as a `page`.

A page is made of `html`, with `figures` and, folded away, the `background`. Those need matplotlib,
so they are imported only when one is written.
"""
