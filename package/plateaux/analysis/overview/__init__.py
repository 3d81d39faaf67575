"""The usual analysis of any dataset, which `plateaux.analyze` gives.

Read the modules in this order:

result
    `Overview`, which holds all that was found.
steps
    `survey`, which fills it: times, their summary, comparisons, and what other curves add.
design
    Which dimensions are settings to compare, and which level of each is the baseline.
effects
    One answer for each setting across the others, adjusted for the number of settings.
trends
    The regression on numeric settings, and on those of a random search.
"""

from plateaux.analysis.overview.result import Comparison, Overview
from plateaux.analysis.overview.steps import survey

__all__ = ["Comparison", "Overview", "survey"]
