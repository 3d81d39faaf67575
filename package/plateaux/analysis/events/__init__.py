"""When runs learn: from curves to times.

- `transitions` has `critical_time`. It goes by `detection`, which is the heart, or by `thresholds`.
- `peak_times` and `coherence_peaks` time measures that rise and fall again.
- `outcomes` turns what any of them found into times with a status, and `clocks` into other units.
- `times` says what the statistics take for times, and labels those that users bring.
- `delays`, `alignment` and `levels` work on times: between two events, around one, and whether two
  sets of runs get equally far.
- `matching` pairs curves with the times of the same runs, for all that takes both.
"""
