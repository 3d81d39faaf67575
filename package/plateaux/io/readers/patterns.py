"""The user's patterns, for paths and for printed lines, as regular expressions.

Both match piece by piece in atomic groups, ``(?>...)``. The earliest place for each piece leaves
the most room for the rest, so no other place need be tried, and a mismatch is found quickly.
"""

import re

from plateaux.io.readers.vocabulary import is_counter
from plateaux.variables.metrics import is_outcome

# A field may have a format, as in the f-string that wrote the text: {loss:.3f}.
LINE_FIELD = re.compile(r"\{([^\W\d][\w/.@-]*)(?::[^{}]*)?\}")
_PATH_FIELD = re.compile(r"\{([^{}:]*)(?::[^{}]*)?\}|\*")
NUMBER = r"[-+]?(?:(?:\d++(?:,\d{3}(?!\d))*(?:\.\d++)?|\.\d++)(?:[eE][-+]?\d++)?|(?i:nan|inf)\b)"
LONGEST_LINE = 2000  # characters that are searched


class PathPattern:
    """Text in which ``{name}`` takes a value and ``*`` passes over anything within one name.

    >>> PathPattern("{optimizer}_s{seed}").match("logs/adam_sparse_s3.csv").groupdict()
    {'optimizer': 'adam_sparse', 'seed': '3'}
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields = [name for name in _PATH_FIELD.split(text)[1::2] if name is not None]
        if not self.fields or not all(name.isidentifier() for name in self.fields):
            raise ValueError(
                f"pattern={text!r} needs names in braces, as in '{{optimizer}}_s{{seed}}'."
            )
        if len(set(self.fields)) < len(self.fields):
            raise ValueError(f"pattern={text!r} may have each name once; write * for the others.")
        # A seed is a number if it can be.
        self._expressions = [self._compiled({"step", "seed"}), self._compiled({"step"})]

    def match(self, path: str) -> re.Match[str] | None:
        """Find the fields in the last whole parts of `path` that fit."""
        starts = [0, *(slash.end() for slash in re.finditer("/", path))]
        for expression in self._expressions:
            for start in reversed(starts):
                if found := expression.match(path, start):
                    return found
        return None

    def _compiled(self, numbers: set[str]) -> re.Pattern[str]:
        first, *rest = _PATH_FIELD.split(self.text.replace("\\", "/"))
        expression = f"(?>{re.escape(first)}"
        for name, text in zip(rest[::2], rest[1::2], strict=True):
            if name in numbers:
                expression += rf"(?P<{name}>\d+)"
            else:  # What takes any text begins the next piece.
                expression += ")(?>[^/]*?" if name is None else f")(?>(?P<{name}>[^/]+?)"
            expression += re.escape(text)
        return re.compile(expression + r"(?:\.[A-Za-z]\w*)*(?:/|$))")


class LinePattern:
    """Text in which ``{name}`` takes a value, ``*`` passes over anything, and spaces may be padded.

    >>> LinePattern("step {step} * loss {loss}").match("12:01 step  40 (3 s) loss 1e-3")
    {'step': '40', 'loss': '1e-3'}
    """

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = text.split("*")
        self.fields = [name for piece in pieces for name in LINE_FIELD.findall(piece)]
        if not self.fields:
            raise ValueError(
                f"line={text!r} needs names in braces, as in 'step {{step}} {{loss}}'."
            )
        if len(set(self.fields)) < len(self.fields):
            raise ValueError(f"line={text!r} may have each name once; write * for the others.")
        self._expression = re.compile("".join(map(_piece_expression, pieces)))

    def match(self, line: str) -> dict[str, str]:
        """Return the text of each field in `line`, or nothing if it does not fit."""
        found = self._expression.match(line, 0, LONGEST_LINE)
        return dict(zip(self.fields, found.groups(), strict=True)) if found else {}


def _piece_expression(piece: str) -> str:
    """Return the expression for the text between two stars."""
    first, *rest = LINE_FIELD.split(piece)
    expression = r"(?<![\w.])" if re.match(r"\s*[\w{]", piece) else ""  # at the start of a word
    expression += _padded(first)
    is_first_joined = True
    for name, text in zip(rest[::2], rest[1::2], strict=True):
        if is_counter(name) or is_outcome(name):  # These are numbers; the rest may be words too.
            word = ""
        elif not re.match(r"[\w.-]", text):
            word = r"|[A-Za-z][\w.-]*+"
        elif is_first_joined:  # In {a}_{b}_{c}, only the first may have a _ of its own.
            word, is_first_joined = r"|[A-Za-z][\w.-]*", False
        else:
            word = rf"|[A-Za-z](?:(?!{re.escape(text[0])})[\w.-])*+"
        expression += rf"\s*+({NUMBER}(?!\.?\d)%?{word})\s*+{_padded(text)}"
    return f"(?>.*?{expression})"


def _padded(text: str) -> str:
    return r"\s*+".join(map(re.escape, text.split()))
