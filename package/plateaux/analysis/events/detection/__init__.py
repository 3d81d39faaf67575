"""The working parts of `critical_time`, on plain arrays with one run in each row.

In the order of the work, which `detector` joins:

- `metrics` says which way is better, and `records` which values count.
- `bins` averages them, `fit` draws a monotone curve through the averages, and `noise` measures
  the scatter around it.
- `speed` finds where that curve speeds up after a plateau.
- `stages` says which of those falls count, and `timing` when they happen.
- `conditions` picks the same stage in all seeds of a condition.

Values are oriented so that learning lowers them. Every tuned number is in `constants`.
`thresholds` is the other way to a time.
"""
