"""The pairwise engine: one register tile behind every distance and kernel.

A tile pairs 6 rows with one *panel* of other rows. A panel is transposed, so that one vector
holds the same feature of all its rows. The 6 results stay in 12 registers, where the consumer
finishes them (``exp`` and a weighted sum, or a threshold test): no matrix of distances is written.

Large sums of the Gaussian kernel go box by box, where a guess at their `locality` says so. A
`partition` sorts the rows into `clusters` and `boxes`, `nearby` finds those within reach of a box,
and `box_sums` adds them up.
"""
