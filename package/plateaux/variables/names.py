"""Names as people type them."""

import re
from collections.abc import Sequence


def name_key(name: object) -> str:
    """Return the form in which names are compared: no case, padding or choice of separator.

    >>> name_key(" Train/Loss "), name_key("train loss")
    ('train_loss', 'train_loss')
    """
    return re.sub(r"[\s/_.:-]+", "_", str(name).strip().casefold())


def find_column(columns: Sequence[str], name: object) -> str | None:
    """Return the column called `name`, exactly or else without regard to case and separators."""
    alike = [column for column in columns if name_key(column) == name_key(name)]
    if name in alike:
        return str(name)
    if len(alike) > 1:
        raise ValueError(f"{name!r} could mean any of {alike}; spell it as one of them.")
    return alike[0] if alike else None
