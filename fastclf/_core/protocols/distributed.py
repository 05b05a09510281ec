"""What an estimator offers for a fit on rows that no single machine holds.

`distributed` reduces the chunks to statistics, a summed loss or a solved dual, and the estimator
sets its own fitted attributes from that. It is a clone with checked parameters and
`n_features_in_`. The types of statistics and losses belong to higher layers, so they are variables.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, Self, TypeVar

from fastclf._core.arrays import Array

Statistics_contra = TypeVar("Statistics_contra", contravariant=True)
Loss_contra = TypeVar("Loss_contra", contravariant=True)


class FitsFromStatistics(Protocol[Statistics_contra]):
    """A transformer that needs only the count, mean and scatter of the rows."""

    def _check_count(self, limit: int, name: str) -> None:
        """Refuse more components than `limit`."""

    def _fit_statistics(
        self, statistics: Statistics_contra, measure: Callable[[Array], Statistics_contra]
    ) -> Self:
        """Fit. `measure` makes another pass, for the statistics along the axes that it is given."""


class FitsFromClassStatistics(Protocol[Statistics_contra]):
    """A classifier that needs only each class's count and mean, and the within-class scatter."""

    def _check_mergeable(self) -> None:
        """Refuse a setting that needs the rows themselves."""

    def _encode_classes(self, y: Array, n_rows: int) -> tuple[Array, Array]:
        """Refuse too few classes, or too few rows for them."""

    def _fit_statistics(self, classes: Array, statistics: Statistics_contra) -> Self: ...


class FitsFromEachClass(Protocol[Statistics_contra]):
    """A classifier that needs only each class's count, mean and scatter."""

    def _check_mergeable(self) -> None:
        """Refuse a setting that needs the rows themselves."""

    def _fit_statistics(
        self,
        classes: Array,
        scatters: Sequence[Statistics_contra],
        measure: Callable[[int, Array], Array],
    ) -> Self:
        """Fit. `measure` makes another pass, for one class's scatter matrix along some axes."""


class PenalisedLinear(Protocol):
    """A linear classifier whose loss is a sum over rows. Losses are of the rows less `origin`."""

    class_weight: Any
    fit_intercept: bool

    def _penalty(self) -> tuple[float, float]:
        """Return the strengths of L2 and L1, or refuse a setting that has no Hessian."""


class FitsFromLoss(PenalisedLinear, Protocol[Loss_contra]):
    """One loss covers all the classes, whose total weights are `masses`."""

    def _fit_loss(
        self, loss: Loss_contra, origin: Array, classes: Array, masses: Array, least_weight: float
    ) -> None: ...


class FitsFromClassLosses(PenalisedLinear, Protocol[Loss_contra]):
    """Each class has a loss against the rest. Of two classes, only the second does."""

    def _fit_losses(self, losses: Iterable[Loss_contra], origin: Array, classes: Array) -> None: ...


class FitsFromDual(Protocol):
    """A kernel machine. A fit on some rows is the fit on all, if no other row has any slack."""

    kernel: Any
    gamma: Any
    tol: float
    max_time: float | None
    support_: Array
    intercept_: Array

    def slack(self, X: Any, y: Any) -> Array: ...

    def _slack_is_reliable(self) -> bool:
        """Say whether the fit came near enough to its optimum for `slack` to mean anything."""

    def _adopt_dual(self, fit: Self, ids: Array, n_rows: int, slack: Array, late: bool) -> None:
        """Take over a fit on rows `ids`, given each pair's largest slack among the other rows."""


class VotesOnNeighbors(Protocol):
    """A classifier whose clones search parts of the rows, and which votes on what they find."""

    n_neighbors: int
    metric: Any
    classes_: Array
    n_features_in_: int

    def kneighbors(self, X: Any, n_neighbors: int) -> Any: ...

    def _check_count(self, k: Any, n_rows: int, n_queries: int) -> int:
        """Refuse a number of neighbours that the rows cannot supply."""

    def _vote(self, table: tuple[Array, Array], codes: Array, with_shares: bool) -> Any:
        """Return labels or probabilities from distances and rows. ``codes[0]`` has the classes."""
