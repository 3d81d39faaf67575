"""Step 4: give each run its condition and its seed.

`config_search` adds the settings in the files near a log. `labels.label_runs` does the rest: it
has `settings` collect all that differs between the runs, with what `names` finds in their paths,
and `roles` decide which of those differences make conditions.
"""
