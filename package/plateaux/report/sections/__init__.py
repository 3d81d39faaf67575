"""The sections of a report. Each takes the `Evidence`, or its `Transitions`, and gives a `Part`."""

from collections.abc import Sequence
from typing import NamedTuple

from plateaux.report.document import Block, Paragraph


class Part(NamedTuple):
    """A section, with what it adds to the findings and to the methods."""

    title: str
    blocks: Sequence[Block]
    findings: Sequence[str] = ()
    methods: Sequence[Paragraph] = ()
    topic: str = ""  # of the findings, if the title is too long for that
    folded: bool = False
