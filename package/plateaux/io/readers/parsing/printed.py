"""Read printed logs by patterns such as ``step {step} | loss {loss}``, and propose those."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from plateaux.io.readers.options import Options
from plateaux.io.readers.patterns import LINE_FIELD, LONGEST_LINE, NUMBER, LinePattern
from plateaux.io.readers.vocabulary import (
    CLOCKS,
    RUNS,
    SEEDS,
    SPLITS,
    is_counter,
    is_usual_setting,
    named_as,
    unit_of,
)
from plateaux.io.tables import NoData, Table, read_bytes
from plateaux.io.tables.cells import is_number, seems_cut, typed
from plateaux.io.tables.text import decoded
from plateaux.variables.metrics import is_outcome

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_SPLIT = "|".join(SPLITS)
_LABELLED = re.compile(  # test loss: 0.3
    rf"(?<![\w/])(?P<label>(?i:(?:{_SPLIT}) )?[A-Za-z][\w/@]*+)"
    rf"(?P<sign>['\"]?[ \t:=]++[\[('\"]*+\s*+){NUMBER}(?!\w)"
)
_BARE_STEP = re.compile(r"\s*(?:\[ *\d+(?P<end>[/\]])|\d+ (?![-|]))")  # "[200/900]", "200 loss 0.3"
_SAMPLE_BYTES, _SAMPLE_LINES = 2**20, 2000  # from which a pattern is proposed


def printed_table(path: Path, patterns: Sequence[LinePattern]) -> Table:
    """Return a row for each line that fits. Steps, seeds and labels hold until they change."""
    data = read_bytes(path)
    lines = _lines(data, path)
    rows: dict[int, dict[str, str]] = {}
    held: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        row: dict[str, str] = {}
        for pattern in patterns:
            row |= pattern.match(line)
        is_a_record = any(is_outcome(name) or is_counter(name) for name in row)
        if not is_a_record and row and named_as(row, SEEDS):  # the heading of a run
            held = {name: cell for name, cell in held.items() if not is_counter(name)} | row
        elif row:
            held |= {
                name: cell
                for name, cell in row.items()
                if _labels_rows(name) or not is_number(cell)
            }
            rows[number] = held | row
    if len(lines) in rows:  # It has no line end.
        *above, last = list(rows.values())[-6:]
        name, cell = list(last.items())[-1]
        cells_above = [row[name] for row in above if name in row]
        if lines[-1].rstrip(".e-").endswith(cell) and seems_cut(cell, cells_above):
            warnings.warn(f"{path}: the last line seems cut off, and was left out.", stacklevel=2)
            del rows[len(lines)]
    if not rows:
        decoded(data, path)  # Another encoding would be the cause.
        texts = [pattern.text for pattern in patterns]
        raise NoData(f"No line of {path} fits line={texts}; compare it with a printed line.")
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    columns = [typed([row.get(name) for row in rows.values()]) for name in names]
    return Table(names, columns, np.array(list(rows)))


def _lines(data: bytes, path: Path) -> list[str]:
    """Programs print stray bytes and colours among their numbers, which does no harm."""
    return _COLOUR.sub("", decoded(data, path, errors="replace")).split("\n")


@lru_cache(maxsize=2**10)
def _labels_rows(name: str) -> bool:
    return is_counter(name) or is_usual_setting(name) or bool(named_as([name], SEEDS + RUNS))


def proposed_patterns(data: bytes, path: Path, options: Options) -> list[str]:
    """Return patterns for the commonest lines with a metric, if `data` is a printed log."""
    lines = _lines(data[-_SAMPLE_BYTES:].rstrip(), path)[-_SAMPLE_LINES:]
    counts = Counter(_pattern_of(line[:LONGEST_LINE], options) for line in lines)
    fields = {text: LINE_FIELD.findall(text) for text, n in counts.most_common() if n > 1}
    chosen: list[str] = []
    covered: set[str] = set()
    for text, names in fields.items():
        # Much of a log is lines of several labelled numbers, whatever those are called.
        is_main = len(names) > 1 and 4 * counts[text] > len(lines) and re.search("[:=]", text)
        adds_a_metric = any(_is_metric(name, options) for name in set(names) - covered)
        if (is_main and not chosen) or adds_a_metric:
            chosen.append(text)
            covered.update(names)
    if not chosen:
        return []
    if not named_as(covered, CLOCKS):  # The step may stand on a line of its own.
        chosen += [text for text, names in fields.items() if named_as(names, CLOCKS)][:1]
    headings = [  # as "== lr=0.1 seed=3 ==" above each of several runs
        text
        for text, names in fields.items()
        if named_as(names, SEEDS) and not any(map(is_outcome, names))
    ]
    return list(dict.fromkeys(headings[:1] + chosen))


def pattern_of_header(data: bytes, path: Path) -> str:
    """Return a pattern for the rows below a printed header, such as ``step  loss  acc``, if any."""
    for line in _lines(data[: 2**16], path):
        names = re.findall(r"[^\s|]+", line)
        is_header = all(LINE_FIELD.fullmatch(f"{{{name}}}") for name in names)
        if is_header and named_as(names[:1], CLOCKS) and any(map(is_outcome, names)):
            return re.sub(r"[^\s|]+", r"{\g<0>}", " ".join(line.split()))
    return ""


def _is_metric(name: str, options: Options) -> bool:
    return is_outcome(name) or options.asks_for(name)


def _pattern_of(line: str, options: Options) -> str:
    """Return the pattern of a line: its labelled numbers, with a star for what varies between.

    After a metric, only metrics, steps and seeds are taken. Some lines may lack the rest.

    >>> _pattern_of("12:01 Test set: iter 40 (3 s), Loss: 0.5, eta 12", Options())
    'Test*iter {step}*Loss: {test_loss}'
    """
    if "seed" in line.lower():  # Beside a seed, a word such as that in opt=sgd is a value too.
        line = re.sub(r"(?<=\w=)[A-Za-z][\w.-]*", "0", line)
    # A word such as "Test" that stands apart holds for all metrics of the line.
    split = re.search(rf"(?i)\b({_SPLIT})\b(?! ?\w*(?:loss|acc))", line)
    names: list[str] = []
    pattern, end = "", 0
    for found in _LABELLED.finditer(line):
        name = _field_name(found["label"], split[0].lower() if split else None)
        is_needed = _is_metric(name, options) or named_as([name], CLOCKS + SEEDS)
        if name in names or (not is_needed and any(_is_metric(n, options) for n in names)):
            continue
        if names:
            between = line[end : found.start()]
            pattern += "*" if re.search(r"[\d*{}]", between) else between
        elif split and split.end() <= found.start():
            pattern += f"{split[0]}*"
        pattern += f"{found['label']}{found['sign']}{{{name}}}"
        names.append(name)
        end = found.end()
    if names and not named_as(names, CLOCKS) and (step := _BARE_STEP.match(line)):
        pattern = (f"[{{step}}{step['end']}*" if step["end"] else "{step} *") + pattern
    return " ".join(pattern.split())


def _field_name(label: str, split: str | None) -> str:
    name = label.lower().replace(" ", "_")
    if named_as([name], CLOCKS) and unit_of(name) == "step":
        return "step"  # One line may say "iter", and another "step".
    if split and is_outcome(name) and not name.startswith(tuple(SPLITS)):
        return f"{split}_{name}"
    return name
