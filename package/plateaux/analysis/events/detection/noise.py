"""How noisy curves are, from second differences, which are blind to trends."""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at, quantiles

_FIRST_BLOCK = 40  # records; each further block ends twice as late
_HANDFUL = 12
_JUMP = 0.35  # a bend this large in the logarithm of the level is a fall of 30%
_LEARNING_RECORDS = 768  # the character of the noise is learned from no more than these


class Noise(NamedTuple):
    """The standard deviation of a record in each bin, and for how many records noise persists."""

    deviation: np.ndarray
    memory: np.ndarray

    def error(self, records: np.ndarray) -> np.ndarray:
        """Return the standard error of an average of so many `records` around each bin."""
        return self.deviation / np.sqrt(np.maximum(records / self.memory, 1))


def measure_noise(
    gaps: np.ndarray, count: np.ndarray, level: np.ndarray, edges: np.ndarray
) -> Noise:
    """Measure the noise of `gaps`, whose smooth `level` is known in the bins between `edges`."""
    bin_of = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    log_level = np.log(np.maximum(np.abs(level), 1e-9 * np.abs(level[:, :1]) + 1e-100))

    def sample(
        low: np.ndarray, high: np.ndarray, most: int, lag: np.ndarray | None = None
    ) -> _Bends:
        apart = 1 if lag is None else lag[:, None]
        room, step = (high - low)[:, None] - 2 * apart, np.arange(most)
        index = low[:, None] + apart + np.maximum(room, most) * step // most
        flat = index + np.arange(len(gaps))[:, None] * gaps.shape[1]
        left, middle, right = (gaps.take(flat + i * apart, mode="clip") for i in (-1, 0, 1))
        here, keep = at(log_level, bin_of.take(index, mode="clip")), step < room
        if lag is not None:  # a transition within reach is not noise
            sides = (at(log_level, bin_of.take(index + i * apart, mode="clip")) for i in (-1, 1))
            keep &= np.abs(sum(sides) - 2 * here) < _JUMP
        return _Bends(np.where(keep, left - 2 * middle + right, 0), here, keep)

    zero, known = np.zeros_like(count), np.minimum(count, _LEARNING_RECORDS)
    near = sample(zero, known, 160)
    power = near.power()
    # Correlated noise looks small from record to record, and shows its size further apart.
    lag = np.clip(known // 24, 1, 32)
    close, far = near.deviation(power), sample(zero, known, 160, lag).deviation(power)
    growth = np.minimum(far / np.where(close > 0, close, np.inf), np.sqrt(1.5 * lag)[:, None])
    by_chance = 1 + 4 / np.sqrt(np.minimum(known, 160))[:, None]
    growth = np.where(growth > by_chance, growth, 1)

    deviation = np.empty_like(level)
    first, stop = 0, _FIRST_BLOCK
    while first < level.shape[1]:
        high = np.minimum(stop, count)
        block = sample(high // 8 if stop > _FIRST_BLOCK else zero, high, min(stop, 64))
        last = int(np.searchsorted(edges, 0.6 * stop))
        # Noise need not vanish with a level that happens to touch 0.
        least = np.nan_to_num(quantiles(block.log_level, block.keep, 0.2)[0])[:, None]
        unit = np.exp(power * np.maximum(log_level[:, first:last], least))
        deviation[:, first:last] = block.deviation(power) * unit
        first, stop = last, 2 * stop

    # In a handful of records, one jump makes most of the bends but few of the steps.
    steps = np.abs(np.diff(gaps[:, :_HANDFUL], append=gaps[:, :1]))
    usual = quantiles(steps, np.arange(1, steps.shape[1] + 1) < count[:, None], 0.5)[0]
    limit = np.where(count < _HANDFUL, np.nan_to_num(usual), np.inf)[:, None]
    return Noise(np.minimum(deviation, limit) * growth, 3 * growth**2 - 2)


class _Bends(NamedTuple):
    """A sample of second differences, with the levels at which they were taken."""

    bend: np.ndarray
    log_level: np.ndarray
    keep: np.ndarray

    def power(self) -> np.ndarray:
        """Return the power of the level that noise grows with: 0 if added, 1 if proportional."""
        keep = self.keep & (self.bend != 0)
        total = np.maximum(keep.sum(axis=1, keepdims=True), 1)
        x = keep * (self.log_level - (keep * self.log_level).sum(axis=1, keepdims=True) / total)
        y = np.log(np.where(keep, np.abs(self.bend), 1))
        # On a curve that hardly changes its level, the one added to both sums settles it.
        return np.clip(((x * y).sum(axis=1) + 1) / ((x * x).sum(axis=1) + 1), 0, 1)[:, None]

    def deviation(self, power: np.ndarray) -> np.ndarray:
        """Return the standard deviation of a record at level 1, unmoved by spikes and jumps."""
        bend = self.bend * np.exp(-power * self.log_level)
        low, high = (q[:, None] for q in quantiles(bend, self.keep, 0.25, 0.75))
        distance = np.abs(bend - (low + high) / 2)
        usual = self.keep & (distance <= 2.2 * (high - low))  # three standard deviations
        total = np.where(usual, distance, 0).sum(axis=1) / np.maximum(usual.sum(axis=1), 1)
        return total[:, None] / (0.78 * np.sqrt(6))  # that mean, for independent normal noise
