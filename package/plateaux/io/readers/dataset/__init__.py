"""Step 5: lay the labelled runs out as an `xarray.Dataset`.

`grid` fills the arrays, on the axes that `run_axes` and `time_axis` make. `divergence` says what
becomes of NaN and inf, and `summary` writes the line that says what was read.
"""
