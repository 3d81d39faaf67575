"""The working parts of `critical_time`, on plain arrays with one run in each row.

The model: a run is a monotone curve plus noise, and a transition is a peak in that curve's speed.

1. Fit: `bins` averages the records, `fit` draws the monotone curve, and `noise` is the rest.
2. Find: `speed` finds where the fit speeds up after a plateau.
3. Judge: `stages` keeps the falls that are large enough, and marks the substantial ones.
4. Choose: `conditions` picks the same stage in all seeds of a condition.
5. Time: `timing` finds the first record past the midpoint of that stage.

`detector` joins these. `metrics` says which way is better, so that learning lowers all values here,
and `records` says which values count. Every tuned number is in `constants`. `thresholds` is the
other way to a time.
"""
