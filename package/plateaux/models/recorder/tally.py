"""What a record makes of the values in it."""

from dataclasses import dataclass

import numpy as np

from plateaux.io.readers.vocabulary import CLOCKS, OTHER_CLOCKS, named_as


def is_running_count(name: str) -> bool:
    """Say whether `name` is that of a clock, whose mean would lag behind its record.

    >>> [is_running_count(name) for name in ("tokens_seen", "tokens_per_second", "epoch_loss")]
    [True, False, False]
    """
    # `x` and `t` count only as the first column of a log.
    return len(name) > 2 and bool(named_as([name, *name.split("/")[1:]], CLOCKS + OTHER_CLOCKS))


@np.errstate(invalid="ignore", over="ignore")
def running_sum(total: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Add `terms` one by one, so that the sum does not depend on where a run was interrupted."""
    return np.cumsum(np.concatenate([total[None], terms]), axis=0)[-1]


@dataclass
class Tally:
    """The mean of the finite values of one metric, or the latest, as (seed, entry)."""

    total: np.ndarray
    count: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Tally":
        return cls(np.zeros(shape), np.zeros(shape))

    def add(self, values: np.ndarray, *, latest: bool) -> None:
        """Take in `values`, which have a first axis for the steps."""
        if latest:
            self.total, self.count = values[-1], np.ones_like(self.count)
        else:
            finite = np.isfinite(values)
            self.total = running_sum(self.total, np.where(finite, values, 0))
            self.count = self.count + finite.sum(axis=0)

    @np.errstate(invalid="ignore")
    def value(self) -> np.ndarray:
        """Return the mean; NaN where no value was finite."""
        return self.total / self.count
