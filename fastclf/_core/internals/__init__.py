"""Every use of another library's private names, with one module for each library.

A new release of that library can break these modules, and should break no other.
"""
