"""A setting: a task and a shape of data, which a seed and a number decide."""

from dataclasses import dataclass
from random import Random

from sweep.data import Shape, draw_shape
from sweep.estimators import ESTIMATORS
from sweep.task import OPERATIONS_PER_SECOND, Task
from sweep.tools import TOOLS

#: A shape is drawn again if fastclf is estimated to need longer than this for it.
MAX_ESTIMATED_SECONDS = 1.0
DRAWS = [*ESTIMATORS, *TOOLS]


@dataclass(frozen=True)
class Setting:
    """One point of the space."""

    seed: int
    number: int
    task: Task
    shape: Shape

    @property
    def estimated_seconds(self) -> float:
        """About how long fastclf needs, on one core."""
        return self.task.cost / OPERATIONS_PER_SECOND

    @property
    def validates(self) -> bool:
        """Whether it makes many fits."""
        return self.task.call.path.startswith(("model_selection.", "calibration."))

    def __str__(self) -> str:
        batches = f" in {self.task.batches} batches" if self.task.batches else ""
        return f"{self.seed}:{self.number} {self.task.call}{batches} on {self.shape}"


def draw_setting(seed: int, number: int) -> Setting:
    """Draw a setting. The numbers take the estimators in turn, so a short run meets them all."""
    rng = Random(f"{seed}:{number}")
    while True:
        shape = draw_shape(rng)
        if task := DRAWS[number % len(DRAWS)](rng, shape):
            setting = Setting(seed, number, task, shape)
            if setting.estimated_seconds <= MAX_ESTIMATED_SECONDS:
                return setting
