"""The parts of the usual analysis, which `plateaux.analyze` puts together.

Read the modules in this order:

result
    `Overview`, which holds all that was found.
design
    Which dimensions are settings to compare, and which level of each is the baseline.
effects
    One answer for each setting across the others, adjusted for the number of settings.
trends
    The regression on numeric settings, and on those of a random search.
"""

from plateaux.analysis.overview.result import Comparison, Overview

__all__ = ["Comparison", "Overview"]
