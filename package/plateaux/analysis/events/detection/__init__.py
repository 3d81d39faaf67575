"""The working parts of `critical_time`, on plain arrays with one run in each row.

The model: a run is a monotone curve plus noise, and a transition is a peak in that curve's speed.
Values are signed so that learning lowers them, and so every change is called a *fall*. A *stage* is
a fall that counts: a transition, which leaves a plateau, or else the run's whole fall.

Start with `detector.detect`, which takes these steps:

1. Fit. `bins` averages the records and applies a median filter, `fit` is an isotonic regression on
   that, and `noise` measures the scatter around it.
2. Find. `candidates` are where the fit speeds up, and stands clear of its greatest convex minorant.
3. Judge. `stages` keeps those that are large and finished, and `start_up` tells the first fall of a
   loss from learning.
4. Choose. `seeds` picks one stage for the seeds of a condition, and `conditions` sets that against
   the other conditions.
5. Time. `timing` finds the first record past the midpoint of the stage.

Before all that, `metrics` says which way is better, `records` which values count, and `chance` what
they must beat. Every tuned number is in `constants`. The rule as a whole is our own.
"""
