"""Showing results: as `text` for a terminal, or as an `html_page` with `figures`.

The last two need matplotlib, so they are imported only when a page is written.
"""
