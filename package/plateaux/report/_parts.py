"""What goes into a report's sections, and what each gives back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from plateaux.report.document import Block, Paragraph


class Request(NamedTuple):
    """The arguments of `report`; `options` are those that `analyze` takes."""

    data: Any
    path: Path
    options: dict[str, Any]
    title: str | None
    figures: str | None
    tables: bool | None
    command: str | None


class Part(NamedTuple):
    """A section, with what it adds to the findings and to the methods."""

    title: str
    blocks: Sequence[Block]
    findings: Sequence[str] = ()
    methods: Sequence[Paragraph] = ()
    topic: str = ""  # of the findings, if the title is too long for that
