"""Files: netCDF, tidy CSV and training logs."""
