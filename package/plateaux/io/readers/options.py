"""Take seeds and conditions from names, by a pattern such as ``{optimizer}_s{seed}``."""

import re

_FIELD = re.compile(r"\{([^{}]*)\}|(\*)")
_MAX_FIELDS = 8  # the time to find that a name does not match grows with each
_ANY = "[^/]+?"


class Pattern:
    """Text in which ``{name}`` takes a value and ``*`` passes over anything within one name."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(
                f"pattern must be text such as '{{optimizer}}_s{{seed}}', not {text!r}."
            )
        self.text = text
        self.fields = [m[1].split(":")[0] for m in _FIELD.finditer(text) if m[1] is not None]
        if not self.fields or not all(field.isidentifier() for field in self.fields):
            raise ValueError(
                f"pattern={text!r} needs names in braces, as in '{{optimizer}}_s{{seed}}'."
            )
        if len(set(self.fields)) < len(self.fields) or len(_FIELD.findall(text)) > _MAX_FIELDS:
            raise ValueError(
                f"pattern={text!r} may have at most {_MAX_FIELDS} fields and stars, each name once."
            )
        self._expressions = [self._compiled(seed) for seed in (r"\d+", _ANY)]

    def match(self, name: str) -> re.Match[str] | None:
        """Find the fields in the last whole parts of the path `name` that fit."""
        starts = [0, *(slash.end() for slash in re.finditer("/", name))]
        for expression in self._expressions:
            for start in reversed(starts):
                if found := expression.match(name, start):
                    return found
        return None

    def _compiled(self, seed: str) -> re.Pattern[str]:
        parts = _FIELD.split(self.text.replace("\\", "/"))
        expression = re.escape(parts[0])
        for field, star, literal in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            name = "" if star else field.split(":")[0]
            value = {"seed": seed, "step": r"\d+"}.get(name, _ANY)
            expression += ("[^/]*" if star else f"(?P<{name}>{value})") + re.escape(literal)
        return re.compile(expression + r"(?:\.[A-Za-z]\w*)*(?:/|$)")
