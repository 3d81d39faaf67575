"""The findings of an overview as plain sentences, for a page of one's own."""

from plateaux.analysis.overview import Overview

__all__ = ["findings"]


def findings(overview: Overview) -> list[str]:
    """Return the text of ``overview.findings``, the headline first.

    Examples
    --------
    >>> from plateaux import analyze, event_times
    >>> print(*findings(analyze(event_times([1200, 1500, 4100]))), sep="\\n")
    All 3 runs learned.
    The median time to learn, in steps, is 1,500 (75% CI 1,200 to 4,100).
    """
    return [finding.text for finding in overview.findings]
