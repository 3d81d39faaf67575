"""Decide what of a run's settings may enter a dataset, which its owner will share.

The rule lists what is kept: numbers, flags, the settings that differ between runs, and those
that the user names. Even these lose their home folders and anything that looks like a secret.
"""

import hashlib
import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from plateaux.io.readers.vocabulary import is_incidental, is_secret
from plateaux.variables.names import name_key

# Four hexadecimal digits show that two texts differ, and are too few to give either away.
_DIGEST = re.compile(r"text #[0-9a-f]{4}")
_ADDRESS_OR_TOKEN = re.compile(
    r"""://\S*[@?] | \b(https?|wss?)://  | \w@[a-z][\w-]*\.[a-z] | \b\d+\.\d+\.\d+\.\d+\b
    | (key|token|secret|pass(word)?)['"]?[=:] | --\S*(key|token|secret|pass) | [a-z\d]{24}""",
    re.IGNORECASE | re.VERBOSE,
)
# Folders may have spaces in their names, but an option of a command is no part of a path.
_PATH = re.compile(
    r"""(?:file://|(?<![^\s'"=,(\[]))(?:~\w*|[A-Za-z]:)?[/\\]+(?=[\w.])"""
    r"""(?:(?:(?!\s[-/])[^/\\'",=])*[/\\]+)*[^\s'",]*"""
)
_HOME = re.compile(r".*?[/\\](home|Users)[/\\]+[^/\\]+|~\w*")
_DEEPEST = 8  # parts of a path that a label may keep


def kept_settings(settings: Mapping[str, Any], named: Collection[str] = ()) -> dict[str, Any]:
    """Return what a dataset may hold of the `settings` that all its runs share.

    Numbers, flags and lists of them are kept, and so is the text that is `named`. Other text
    becomes a short digest, by which `combine` can still refuse runs of different studies, or is
    left out if it only says where a run took place or looks like a secret.

    >>> kept_settings({"lr": 0.1, "db_pass": "hush", "task": "add", "opt": "sgd"}, named=["opt"])
    {'lr': 0.1, 'opt': 'sgd', 'task': 'text #7e9e'}
    """
    asked = set(map(name_key, named))
    kept = {}
    for name, value in sorted(settings.items()):
        if name_key(name) in asked:
            kept[name] = _for_json(value) if _is_numeric(value) else _shortened(str(value), 1)
        elif value is None or is_secret(name) or is_incidental(name):
            continue
        elif _is_numeric(value):
            kept[name] = _for_json(value)
        elif not _ADDRESS_OR_TOKEN.search(str(value)):
            text = _shortened(str(value), 1).encode(errors="replace")
            kept[name] = f"text #{hashlib.sha256(text).hexdigest()[:4]}"
    return kept


def public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fixed settings of a dataset for a page: no digests, secrets or folders.

    >>> public_settings({"task": "text #7e9e", "hf_token": "abc", "data": "/home/ann/mnist"})
    {'data': 'mnist'}
    >>> public_settings({"owner": "ann@example.org", "db": "postgres://u:p@h/d"})
    {}
    """
    return {
        name: _shortened(value, 1) if isinstance(value, str) else value
        for name, value in settings.items()
        if not (is_secret(name) or _DIGEST.fullmatch(str(value)))
        and not _ADDRESS_OR_TOKEN.search(str(value))
    }


def public_labels(name: str, labels: Sequence[str], *, named: bool = False) -> list[str]:
    """Return the distinct `labels` of a setting, still distinct, without secrets or home folders.

    Absolute paths keep the fewest last parts that differ. Secrets and addresses are numbered
    instead, unless the user `named` the setting.

    >>> public_labels("data", ["/home/ann/a/train", "/home/ann/b/train"])
    ['a/train', 'b/train']
    >>> public_labels("api_key", ["hush", "hush2"])
    ['hidden 1', 'hidden 2']
    """
    for keep in range(1, _DEEPEST + 1):
        short = [_shortened(label, keep) for label in labels]
        if len(set(short)) == len(labels):
            if named or not (is_secret(name) or any(map(_ADDRESS_OR_TOKEN.search, short))):
                return short
            break
    return [f"hidden {number}" for number in range(1, len(labels) + 1)]


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float)


def _for_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_for_json, value))
    return value if isinstance(value, int) or math.isfinite(value) else str(value)


def _shortened(text: str, keep: int) -> str:
    """Cut every absolute path in `text` to its last `keep` parts below the home folder."""

    def last_parts(path: re.Match[str]) -> str:
        parts = re.findall(r"[^/\\]+", _HOME.sub("", path[0], count=1))
        return "/".join(parts[-keep:]) or "~"

    return _PATH.sub(last_parts, text)
