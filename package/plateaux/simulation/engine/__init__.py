"""Carry out a study: split it into tasks, train the runs, and keep their records.

Read in this order:

- `running` puts a study's results into memory, or through a `checkpoint` into a file.
- `planning` splits the study into tasks, and `execution` hands those to threads or an executor.
- A `task` takes its runs from the first step to the last, in `run_groups`.
- One of the two `trainers` moves a group on, and copies its state at the steps of the `schedule`.
  The matrix trainer reads its examples from `tables`.
- `measures` works out losses, coherences and the like from those snapshots, and `records` writes
  them into the results and notes how each run ends.
"""
