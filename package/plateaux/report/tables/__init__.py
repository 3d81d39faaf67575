"""Results as tables of worded cells, for the terminal and every kind of page.

`tabulation.tabulate` makes each of them: those of an `overview`, and those of `networks`. Nothing
here needs Matplotlib.
"""

from plateaux.report.tables.networks import curvature_tables, lesion_table
from plateaux.report.tables.overview import brief_tables, overview_tables

__all__ = ["brief_tables", "curvature_tables", "lesion_table", "overview_tables"]
