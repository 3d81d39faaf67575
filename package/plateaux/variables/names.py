"""Names as people type them."""

import re
from collections.abc import Sequence
from functools import lru_cache


def name_key(name: object) -> str:
    """Return the form in which names are compared: no case, padding or choice of separator.

    >>> name_key(" Train/Loss "), name_key("train loss")
    ('train_loss', 'train_loss')
    """
    return _key(str(name))


@lru_cache(maxsize=2**16)  # An import asks about every column of every file.
def _key(name: str) -> str:
    return re.sub(r"[\s/_.:-]+", "_", name.strip().casefold())


def answers_to(name: str, asked: str) -> bool:
    """Say whether `asked` is `name`, or the last parts of a nested name.

    >>> answers_to("results/quiz/acc", "quiz_acc"), answers_to("val_loss", "loss")
    (True, False)
    """
    parts = name.split("/")
    return any(name_key("/".join(parts[i:])) == name_key(asked) for i in range(len(parts)))


def natural(name: object) -> list[tuple[int, str]]:
    """Return a key that sorts ``run2`` before ``run10``."""
    parts = re.split(r"(\d+)", str(name))
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)]


def find_column(columns: Sequence[str], name: object) -> str | None:
    """Return the column called `name`, exactly or else without regard to case and separators."""
    alike = [column for column in columns if name_key(column) == name_key(name)]
    if name in alike:
        return str(name)
    if len(alike) > 1:
        raise ValueError(f"{name!r} could mean any of {alike}; spell it as one of them.")
    return alike[0] if alike else None
