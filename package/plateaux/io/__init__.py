"""Files: results as netCDF and CSV, and training logs.

- `netcdf` has `save` and `load`, `combining` has `combine`, and `tidy` has `to_table` and
  `write_csv`. The first two move large arrays in `blocks`.
- `readers` has `read_logs`, which reads `tables`. `folding` spells an array as columns of a log.
- `sources` opens whatever a user passes as data, through those.
- Every result is written through `atomic`, and `locking` gives it one writer.
"""
