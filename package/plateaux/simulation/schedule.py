"""The steps at which the trainer takes snapshots, and which snapshots each record needs."""

import numpy as np

from plateaux.simulation.recording import Recording

_HARVEST_BYTES = 2**22  # snapshots that may pile up before they are turned into records


class Schedule:
    """Snapshots go into a ring that is just long enough for the longest window."""

    def __init__(self, recording: Recording, snapshot_bytes: int) -> None:
        times = recording.times
        window_starts = times[:, None] - np.array(recording.windows, dtype=np.int64)
        wanted = [times, recording.weights_times, window_starts[window_starts > 0]]
        self.steps = np.unique(np.append(0, np.concatenate(wanted)))
        self.record_stops = np.searchsorted(self.steps, times)
        self.weights_stops = np.searchsorted(self.steps, recording.weights_times)
        self.is_full = window_starts >= 0

        ends = np.broadcast_to(self.record_stops[:, None], window_starts.shape)
        starts = np.where(self.is_full, np.searchsorted(self.steps, window_starts), ends)
        self.harvest_stops = min(len(self.steps), max(1, _HARVEST_BYTES // snapshot_bytes))
        self.ring = min(len(self.steps), int((ends - starts).max(initial=0)) + self.harvest_stops)
        self.window_pairs = np.stack([starts, ends], axis=-1) % self.ring

        self.stops = np.zeros((len(self.steps), 3), dtype=np.int64)
        self.stops[:, 0], self.stops[:, 1] = self.steps, np.arange(len(self.steps)) % self.ring
        self.stops[self.record_stops, 2] = 1
