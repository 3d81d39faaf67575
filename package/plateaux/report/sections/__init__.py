"""The sections of a report. Each takes the `Evidence`, arranges and draws, and gives a `Part`.

evidence
    The data, and which conditions share a panel. Start here.
answer
    The figure of the first screen, and what each setting does.
learning
    The curves, every run, and other levels that might count as learning.
dynamics, hessians
    How the weights move, and whether they end at a minimum.
methods, appendix, remaking
    The end of the page.
"""

from collections.abc import Sequence
from typing import NamedTuple

from plateaux.analysis.findings import Finding
from plateaux.report.document import Block, Paragraph


class Part(NamedTuple):
    """A section, with what it adds to the findings and to the methods."""

    title: str = ""
    blocks: Sequence[Block] = ()  # Without any it is left out.
    findings: Sequence[Finding] = ()
    methods: Sequence[Paragraph] = ()
    folded: bool = False
