"""The findings of an overview as plain sentences, and as blocks of a page."""

from collections.abc import Iterable

from plateaux.analysis.findings import Finding
from plateaux.analysis.overview import Overview
from plateaux.report.document import Findings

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


def by_topic(found: Iterable[Finding]) -> list[Findings]:
    """Return a block for each topic, in the order in which they first come up."""
    topics: dict[str, list[str]] = {}
    for finding in found:
        topics.setdefault(finding.topic, []).append(finding.text)
    return [Findings(sentences, topic) for topic, sentences in topics.items()]
