"""Step 3: make whole runs of what the files held.

In this order: `joining` puts the files of one run together, `duplicates` counts a run once however
many files repeat it, `selection` leaves out the logs that are no runs of the study, `config_search`
adds the settings in the files near each log, and `restarts` settles steps that were logged twice.
Then `placeholders` blanks the rows between evaluations, and `totals` gives a running total a slope.
"""
