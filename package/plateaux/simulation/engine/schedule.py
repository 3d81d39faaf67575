"""The steps at which the trainer takes snapshots, and which snapshots each record needs."""

import weakref

import numpy as np

from plateaux.simulation.recording import Recording

# Snapshots may pile up to this size before they are measured. Threads take turns at that, so it
# should be rare; but the snapshots should still be in the cache.
_PENDING_BYTES = 2**23


class Schedule:
    """Snapshots are numbered in the order of their `steps`, and kept in a ring.

    Snapshot n has the *place* ``n % ring``. The ring is just long enough for the longest window
    and for `most_pending` snapshots that have not yet been measured.
    """

    def __init__(self, recording: Recording, snapshot_bytes: int) -> None:
        times, weights_times = recording.times, recording.weights_times
        self.record_steps = np.diff(times, prepend=0.0)  # how many each record covers
        starts = times[:, None] - np.array(recording.windows, dtype=np.int64)  # (record, window)
        self.is_full = starts >= 0
        starts = np.where(self.is_full, starts, times[:, None])  # An empty window has no coherence.

        wanted = [np.zeros(1, np.int64), times, weights_times, starts.T.ravel()]
        self.steps, numbers = _numbered(np.concatenate(wanted))
        _, self.of_records, self.of_weights, of_starts = np.split(
            numbers, np.cumsum([len(steps) for steps in wanted[:-1]])
        )
        first = of_starts.reshape(starts.T.shape).T

        count, longest = len(self.steps), int((self.of_records[:, None] - first).max(initial=0))
        self.most_pending = min(count, max(1, _PENDING_BYTES // snapshot_bytes))
        self.ring = min(count, longest + self.most_pending)
        self.places = np.resize(np.arange(self.ring), count)
        self.window_places = np.ascontiguousarray(self.places[first])  # of their starts

        ends_record = np.zeros(count, np.int64)
        ends_record[self.of_records] = 1
        self.table = np.column_stack([self.steps, self.places, ends_record])  # for the kernels

    @staticmethod
    def bytes_for(recording: Recording) -> int:
        """Return about the most memory that making a schedule takes."""
        return 96 * len(recording.times) * (1 + len(recording.windows))

    def taken_by(self, step: int) -> int:
        """Return how many snapshots lie at or before `step`."""
        return int(self.steps.searchsorted(step, "right"))


_LATEST = weakref.WeakKeyDictionary[Recording, tuple[int, Schedule]]()


def schedule_for(recording: Recording, snapshot_bytes: int) -> Schedule:
    """Return a schedule. Tasks of one kind share it, since for dense records it is large."""
    latest = _LATEST.get(recording)
    if latest is None or latest[0] != snapshot_bytes:
        latest = _LATEST[recording] = snapshot_bytes, Schedule(recording, snapshot_bytes)
    return latest[1]


def _numbered(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do what ``np.unique(steps, return_inverse=True)`` does, but fast on sorted stretches."""
    order = np.argsort(steps, kind="stable")
    in_order = steps[order]
    is_new = np.append(True, in_order[1:] > in_order[:-1])
    numbers = np.empty_like(order)
    numbers[order] = np.cumsum(is_new) - 1
    return in_order[is_new], numbers
