"""Read other people's training logs as runs: by rule, or with word of how.

`files` finds the files, and `reading` hands each to the reader of its producer or its format.
`joining`, `copies`, `selecting` and `restarts` make whole runs of what they return. `settings`
gathers what is known of each, `roles` decides which are repeats, `conditions` labels them, and
`grid` lays them out as a dataset.

`importing.py` has `read_logs`, which takes these steps in turn.
"""
