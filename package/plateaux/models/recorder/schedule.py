"""The steps at which records end."""

import math
from typing import NamedTuple


class Schedule(NamedTuple):
    """Records end at multiples of `every`, `per_decade` times in each factor of 10, and `last`."""

    every: int | None
    per_decade: int | None
    last: int | None

    def ends_record(self, time: int) -> bool:
        """Say whether a record ends at the step `time`.

        >>> list(filter(Schedule(None, 3, 150).ends_record, range(1, 151)))
        [1, 2, 5, 10, 22, 46, 100, 150]
        """
        if time == self.last or (self.every and time % self.every == 0):
            return True
        if self.per_decade is None:
            return False
        return time == round(10 ** (round(self.per_decade * math.log10(time)) / self.per_decade))
