"""Step 3: make whole runs of what the files held.

`joining` puts the files of one run together, and `duplicates` counts a run once however many files
repeat it. `selection` leaves out the logs that are no runs of the study. `restarts` settles the
steps that were logged twice.
"""
