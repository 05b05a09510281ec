"""Draws the samples of a bagging ensemble, and fits and combines its members.

`sampling` makes each sample from a seed, so none is stored. An ensemble is either separate
`members`, run by `parallel`, or a `single_model` of all the rows that answers for every sample.
Pickles name the classes here: list any that moves in `_core/public_paths.py`.
"""
