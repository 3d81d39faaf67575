"""The working parts of `critical_time`, on plain arrays with one run in each row.

`records` says which values count, and `metrics` turns them into gaps that learning closes.
`spikes`, `smoothing` and `noise` clean those; `plateaus` finds shoulders; `verdicts` and `peers`
say what became of each run; `falls` joins these steps and measures the result. `thresholds` is the
other way to a time.
"""
