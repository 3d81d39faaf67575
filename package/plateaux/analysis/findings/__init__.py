"""What results show, as sentences that keep their numbers, for the terminal and every page.

Read the modules in this order:

finding
    `Finding`, and the `Answer` that gathers those on one setting.
outcomes
    How many runs learned and when, and what the other curves add.
contrasts, slopes, order
    What each setting does: by its levels, by a regression, and for the order of an input.
caveats
    What a reader should know before trusting those.
headline
    `find`, which gathers all these and chooses the first three sentences.
curvature, movement, thresholds
    Hessians and lesions, how the weights move, and other levels that might count as learning.
"""

from plateaux.analysis.findings.finding import Finding
from plateaux.analysis.findings.headline import Findings, find

__all__ = ["Finding", "Findings", "find"]
