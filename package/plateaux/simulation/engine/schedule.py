"""The steps at which the trainer takes snapshots, and which snapshots each record needs."""

import numpy as np

from plateaux.simulation.recording import Recording

_PENDING_BYTES = 2**22  # snapshots that may pile up before they are turned into records


class Schedule:
    """A *stop* is a position in `steps`. Its snapshot has the *place* ``stop % ring``.

    The ring is just long enough for the longest window and for the `stops_at_once` after it.
    """

    def __init__(self, recording: Recording, snapshot_bytes: int) -> None:
        times = recording.times
        window_starts = times[:, None] - np.array(recording.windows, dtype=np.int64)
        wanted = [times, recording.weights_times, window_starts[window_starts > 0]]
        steps = np.sort(np.append(0, np.concatenate(wanted)), kind="stable")
        self.steps = steps[np.append(True, np.diff(steps) > 0)]  # `np.unique` is far slower.
        self.record_stops = np.searchsorted(self.steps, times)
        self.weights_stops = np.searchsorted(self.steps, recording.weights_times)
        self.is_full = window_starts >= 0

        ends = np.broadcast_to(self.record_stops[:, None], window_starts.shape)
        starts = np.where(self.is_full, np.searchsorted(self.steps, window_starts), ends)
        self.stops_at_once = min(len(self.steps), max(1, _PENDING_BYTES // snapshot_bytes))
        self.ring = min(len(self.steps), int((ends - starts).max(initial=0)) + self.stops_at_once)
        self.window_places = np.stack([starts, ends], axis=-1) % self.ring

        self.stops = np.zeros((len(self.steps), 3), dtype=np.int64)  # as the trainer takes them
        self.stops[:, 0], self.stops[:, 1] = self.steps, np.arange(len(self.steps)) % self.ring
        self.stops[self.record_stops, 2] = 1

    @staticmethod
    def bytes_for(recording: Recording) -> int:
        """Return about the most memory that making a schedule takes."""
        return 64 * len(recording.times) * (1 + len(recording.windows))

    def reached(self, step: int) -> int:
        """Return how many stops lie at or before `step`."""
        return int(self.steps.searchsorted(step, "right"))
