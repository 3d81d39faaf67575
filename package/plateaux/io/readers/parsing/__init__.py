"""Step 2: turn each file into runs.

`dispatch` hands a file to its producer, or else to `formats`, which goes by its suffix. Every
format then becomes a `Table` of named columns: delimited text in `plateaux.io.tables`, printed
lines in `printed`, JSON records in `records`, nested JSON in `nested`, and NumPy's files and
other named arrays in `arrays`.

`tabular` turns a `Table` into runs. It leaves the choice of the step's column to `clocks`, the
layouts other than a column for each metric to `layouts`, and which rows are which run to
`row_groups`.
"""
