"""Step 4: give each run its condition and its seed.

Start at `labels.label_runs`. It has `settings` collect all that differs between the runs, with
what `names` finds in their paths, and `roles` decide which of those differences make conditions.
"""
