"""Read printed logs by patterns such as ``step {step} | loss {loss}``, and propose those."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.runs import Options
from plateaux.io.tables import NoData, Table
from plateaux.io.tables.cells import is_number, seems_cut, typed
from plateaux.variables.metrics import is_outcome

_FIELD = re.compile(r"\{([^\W\d][\w/.@-]*)(?::[^{}]*)?\}")
_NUMBER = r"[-+]?(?:(?:\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf)\b)"
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_SPLIT = "|".join(usual.SPLITS)
_LABELLED = re.compile(
    rf"(?<![\w/])((?i:(?:{_SPLIT}) )?[A-Za-z][\w/@]*)(['\"]?[ \t:=]+[\[('\"]*\s*)({_NUMBER})(?!\w)"
)
_COUNT = re.compile(r"\s*(?:(\[) *\d+([/\]])|\d+ (?![-|]))")  # "[200/900]", or "200 loss 0.3"
_LONGEST = 2000  # characters of a line that are searched
_SAMPLE = 2000  # lines from which a pattern is proposed


def line_expression(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """Compile a pattern, in which ``*`` stands for any text and a space for any padding."""
    names = _FIELD.findall(pattern)
    if not names:
        raise ValueError(f"line={pattern!r} needs names in braces, as in 'step {{step}} {{loss}}'.")
    expression = ""
    for piece in pattern.strip().split("*"):
        starts_a_word = r"(?<![\w.])" if re.match(r"[\w{]", piece.strip()) else ""
        parts = _FIELD.split(piece)  # text and names in turn
        parts[::2] = [r"\s*".join(map(re.escape, text.split())) for text in parts[::2]]
        parts[1::2] = map(_value_expression, parts[1::2])
        expression += f"(?>.*?{starts_a_word}{''.join(parts)})"
    return re.compile(expression), names


def _value_expression(name: str) -> str:
    """A step or a metric is a number, and anything else may also be a word."""
    word = "" if usual.is_counter(name) or is_outcome(name) else r"|[A-Za-z][\w.-]*"
    return rf"\s*({_NUMBER}(?!\.?\d)%?{word})\s*"


def printed_table(text: str, path: Path, patterns: Sequence[str]) -> Table:
    """Return a row for each line that fits. Steps, seeds and labels hold until they change."""
    expressions = list(map(line_expression, patterns))
    rows: dict[int, dict[str, str]] = {}
    held: dict[str, str] = {}
    lines = _COLOUR.sub("", text).splitlines()
    for number, line in enumerate(lines, 1):
        row: dict[str, str] = {}
        for expression, names in expressions:
            if found := expression.match(line, 0, _LONGEST):
                row |= zip(names, found.groups(), strict=True)
        is_a_record = any(is_outcome(name) or usual.is_counter(name) for name in row)
        if usual.named_as(row, usual.SEEDS) and not is_a_record:  # the heading of a run
            held = {name: cell for name, cell in held.items() if not usual.is_counter(name)} | row
        elif row:
            held |= {name: cell for name, cell in row.items() if _is_held(name, cell)}
            rows[number] = held | row
    if len(lines) in rows and not text.endswith(("\n", "\r")):
        name, cell = [*rows[len(lines)].items()][-1]
        above = [row[name] for row in [*rows.values()][-6:-1] if name in row]
        if lines[-1].rstrip(".e-").endswith(cell) and seems_cut(cell, above):
            warnings.warn(f"{path}: the last line seems cut off, and was left out.", stacklevel=2)
            del rows[len(lines)]
    if not rows:
        raise NoData(f"No line of {path} fits line={[*patterns]}; compare it with a printed line.")
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    columns = [typed([row.get(name) for row in rows.values()]) for name in names]
    return Table(names, columns, np.array(list(rows)))


def _is_held(name: str, cell: str) -> bool:
    is_label = usual.is_usual_setting(name) or usual.named_as([name], usual.SEEDS + usual.RUNS)
    return bool(usual.is_counter(name) or is_label or not is_number(cell))


def proposed_patterns(data: bytes, options: Options) -> list[str]:
    """Return patterns for the commonest lines with a metric, if `data` is a printed log."""
    lines = data[-(2**20) :].decode(errors="replace").splitlines()[-_SAMPLE:]
    shapes = Counter(_shape(line[:_LONGEST], options) for line in lines)
    common = [(shape, _FIELD.findall(shape)) for shape, n in shapes.most_common() if n > 1]
    chosen: dict[str, list[str]] = {}
    for shape, names in common:
        new = set(names).difference(*chosen.values())
        is_dense = len(names) > 1 and 4 * shapes[shape] > len(lines) and re.search("[:=]", shape)
        if (is_dense and not chosen) or any(_is_wanted(name, options) for name in new):
            chosen[shape] = names
    if chosen and not any(usual.named_as(names, usual.CLOCKS) for names in chosen.values()):
        chosen |= [pair for pair in common if usual.named_as(pair[1], usual.CLOCKS)][:1]
    headings = [  # as "== lr=0.1 seed=3 ==" above each of several runs
        shape
        for shape, names in common
        if usual.named_as(names, usual.SEEDS) and not any(map(is_outcome, names))
    ]
    return list(dict.fromkeys([*headings[:1], *chosen])) if chosen else []


def pattern_of_header(data: bytes) -> str | None:
    """Return a pattern for the rows below a printed header, such as ``step  loss  acc``."""
    for line in data[: 2**16].decode(errors="replace").splitlines():
        names = re.findall(r"[^\s|]+", line)
        is_header = all(_FIELD.fullmatch(f"{{{name}}}") for name in names)
        if is_header and usual.named_as(names[:1], usual.CLOCKS) and any(map(is_outcome, names)):
            return re.sub(r"[^\s|]+", r"{\g<0>}", " ".join(line.split()))
    return None


def _is_wanted(name: str, options: Options) -> bool:
    return is_outcome(name) or options.asks_for(name)


def _shape(line: str, options: Options) -> str:
    """Return the pattern of a line: its labelled numbers, with a star for what lies between.

    After a metric, only metrics, steps and seeds are taken. Some lines may lack the rest.
    """
    pieces: list[str] = []
    names: set[str] = set()
    end = 0
    line = _COLOUR.sub("", line)
    if "seed" in line.lower():  # Beside a seed, a word such as that in opt=sgd is a value too.
        line = re.sub(r"(?<=\w=)[A-Za-z][\w.-]*", "0", line)
    splits = re.findall(rf"\b({_SPLIT})\b(?! ?\w*(?:loss|acc))", line.lower())
    for found in _LABELLED.finditer(line):
        name = found[1].lower().replace(" ", "_")
        between = " ".join(line[end : found.start()].split(" ")) if pieces else ""
        if splits and is_outcome(name) and not name.startswith(tuple(usual.SPLITS)):
            name = f"{splits[0]}_{name}"
        if usual.named_as([name], usual.CLOCKS) and usual.unit_of(name) == "step":
            name = "step"  # One line may say "iter", and another "step".
        is_needed = _is_wanted(name, options) or usual.named_as([name], usual.CLOCKS + usual.SEEDS)
        if name in names or (not is_needed and any(_is_wanted(n, options) for n in names)):
            continue
        if splits and not pieces and splits[0] in line[: found.start()].lower():
            between = re.findall(splits[0], line, re.IGNORECASE)[0] + "*"
        elif re.search(r"[\d*{}]", between):
            between = "*"
        pieces.append(f"{between}{found[1]}{found[2]}{{{name}}}")
        end = found.end()
        names.add(name)
    if pieces and not usual.named_as(names, usual.CLOCKS) and (count := _COUNT.match(line)):
        pieces.insert(0, f"[{{step}}{count[2]}*" if count[1] else "{step} *")
    return re.sub(r"\s+", " ", "".join(pieces))
