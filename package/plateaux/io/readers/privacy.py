"""Keep the secrets and the folders of a log's author out of a dataset, which may be shared."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from plateaux.variables.names import name_key

_PASSWORD = re.compile("passw(or)?d|passphrase|secret|credential")
# At the end of a name, since `token_mixer` and `key_init` are ordinary settings.
_PRIVATE = re.compile(
    "(key|token|pwd|auth|authorization|cookie|webhook|dsn|user|email|entity|host)s?"
    "(_?(name|id|value|url))?$"
)
_SECRET = re.compile(
    r"""
    \b(sk|hf|gh[pousr]|github_pat|glpat|xox[a-z]|wandb)[-_][\w-]{16,}  # tokens by their prefix
    | (?-i:\b(AKIA|AIza|eyJ)[\w-]{16,}) | \bbearer\s | PRIVATE\ KEY
    | (key|token|secret|password)['"]?[=:] | --\S*(key|token|secret|password)\b  # in a command
    | ://\S*[@?] | \w@[a-z][\w-]*\.[a-z]  # a URL with a login or a query; an e-mail address
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Folders may have spaces in their names, but an option of a command is no part of a path.
_PATH = re.compile(
    r"""(?:file://|(?<![^\s'"=,(\[]))(?:~\w*|[A-Za-z]:)?[/\\]+(?=[\w.])"""
    r"""(?:(?:(?!\s[-/])[^/\\'",=])*[/\\]+)*[^\s'",]*"""
)
_HOME = re.compile(r".*?[/\\](home|Users)[/\\]+[^/\\]+|~\w*")


def is_private(name: str) -> bool:
    """Say whether text under `name` is likely a secret, or tells who ran the training."""
    return any(form.search(name_key(name)) for form in (_PASSWORD, _PRIVATE))


def public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the settings that look like secrets, and cut each path to its last part.

    >>> public_settings({"hf_token": "abc", "max_tokens": 9, "data": "/home/ann/sets/mnist"})
    {'max_tokens': 9, 'data': 'mnist'}
    """
    public = {}
    for name, value in settings.items():
        if not isinstance(value, str):
            if not _PASSWORD.search(name_key(name)):
                public[name] = value
        elif not (is_private(name) or _SECRET.search(value)):
            public[name] = _without_folders(value, keep=1)
    return public


def public_labels(labels: pd.DataFrame, asked: Collection[str]) -> pd.DataFrame:
    """Return the labels of runs, as distinct as they were, without secrets or absolute paths.

    The name of a column that the user `asked` for is not held against it.
    """
    public = labels.copy()
    for name, column in labels.items():
        if column.dtype.kind == "O":
            texts = list(column.dropna().unique())
            shown = _public_texts(texts, private=is_private(name) and name not in asked)
            public[name] = column.map(dict(zip(texts, shown, strict=True)))
    return public


def _public_texts(texts: list[str], *, private: bool) -> list[str]:
    if not (private or any(map(_SECRET.search, texts))):
        for keep in range(1, 9):
            shortened = [_without_folders(text, keep) for text in texts]
            if len(set(shortened)) == len(texts):
                return shortened
    return [f"hidden {number}" for number in range(1, len(texts) + 1)]


def _without_folders(text: str, keep: int) -> str:
    """Cut every absolute path in `text` to its last `keep` parts below the home folder."""

    def shortened(path: re.Match[str]) -> str:
        parts = re.findall(r"[^/\\]+", _HOME.sub("", path[0], count=1))
        return "/".join(parts[-keep:]) or "~"

    return _PATH.sub(shortened, text)
