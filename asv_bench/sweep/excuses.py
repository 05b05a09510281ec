"""The losses that do not fail a run. docs/performance.md gives the reason for each."""

from typing import Any

from sweep.answers import Values
from sweep.settings import Setting

#: A fit may be behind by so many seconds.
FIXED_COST = 1e-3
#: A search that returns so large a share of the rows may run at this share of the speed.
LONG_ROWS_SHARE, SHORT_ROWS_SHARE, LEAST_RATIO = 0.02, 0.1, 0.4
LONG_ROW = 64
#: The memory that validation may take beyond the budget.
BATCH_BYTES = 32 * 2**20
#: Dense PCA from a scatter matrix of so many columns may run at this share of the speed.
WIDE_SCATTER, SCATTER_RATIO = 200, 0.75


def excuse(setting: Setting, step: str, ours: float, theirs: float, answer: Any) -> str | None:
    """Return why fastclf may take longer for a step, if it may."""
    if step == "fit" and ours - theirs < FIXED_COST and not setting.task.arguments:
        return "behind by under a millisecond"
    if step == "fit" and isinstance(answer, Values) and answer.arbitrary:
        return "there is no margin, which fastclf finds out and says"
    large = LONG_ROWS_SHARE if setting.shape.stored >= LONG_ROW else SHORT_ROWS_SHARE
    if setting.task.share_returned >= large and theirs / ours >= LEAST_RATIO:
        return "exact distances to a large share of the rows"
    shape, is_pca = setting.shape, setting.task.call.name == "PCA"
    tall = not shape.sparse and shape.rows >= 10 * shape.features >= 10 * WIDE_SCATTER
    if step == "fit" and is_pca and tall and theirs / ours >= SCATTER_RATIO:
        return "the rows are centred before their product"
    return None
