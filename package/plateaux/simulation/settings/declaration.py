"""Declared settings. A part is a frozen dataclass whose fields are made with `setting`.

Sweeps, the grouping of runs into tasks, command-line options, study files, the settings stored in
a result and a report's methods are all derived from those fields.
"""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from plateaux.simulation.settings import checks


class Setting(NamedTuple):
    """The arguments of `setting`."""

    default: Any
    check: checks.Check
    meaning: str
    sweeps: bool = True
    by_lane: bool = False
    needs: tuple[str, ...] = ()

    def checked(self, name: str, given: Any) -> Any:
        """Return the value, or a tuple of values for a sweep."""
        if given is None and self.default is None:
            return None
        if not self.sweeps:
            return self.check(name, given)
        values = checks.values(name, given, self.check)
        return values if checks.is_list(given) else values[0]

    def applies_to(self, conditions: Iterable[Mapping[str, Any]]) -> bool:
        """Say whether any of `conditions` has what this setting `needs`."""
        if not self.needs:
            return True
        other, *wanted = self.needs
        return any(one[other] in wanted if wanted else one[other] is not None for one in conditions)


def setting(
    default: Any,
    meaning: str,
    check: checks.Check = checks.number_or_text,
    *,
    sweeps: bool = True,
    by_lane: bool = False,
    needs: tuple[str, ...] = (),
) -> Any:
    """Declare a field of a `Problem` as a setting, which can be swept and is stored in results.

    Parameters
    ----------
    default, meaning
        Its usual value, and a sentence for the help and for reports.
    check
        A function of the name and one value, which returns the value or raises `ValueError`.
    sweeps
        Whether a list becomes a dimension of the result. If not, `check` gets the whole list.
    by_lane
        Whether runs that differ in it can share a compiled trainer, side by side.
    needs
        Another setting, and any values of that, without which this one has no effect.
    """
    declared = Setting(default, check, meaning, sweeps, by_lane, needs)
    return dataclasses.field(default=default, metadata={"setting": declared})


@dataclasses.dataclass(frozen=True, eq=False)
class Part:
    """Checks its fields when it is made. One that is swept then holds a tuple of values."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            object.__setattr__(self, name, declared.checked(name, getattr(self, name)))

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, Setting]:
        """Return the settings by name. Fields that hold data are not among them."""
        fields = dataclasses.fields(cls)
        return {field.name: field.metadata["setting"] for field in fields if field.metadata}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declared()}

    def at(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy with those of `settings` that are its own. They are not checked again."""
        part = object.__new__(type(self))
        vars(part).update(vars(self))
        vars(part).update({name: settings[name] for name in self.declared() if name in settings})
        return part
