"""Give ``plateaux simulate`` an option for each setting that the simulator declares."""

import inspect
from typing import Any

import typer
from typer.core import TyperCommand

TYPED_SETTINGS = "plateaux.settings"  # the key of their values in a command's `context.meta`

_UNSWEPT_LISTS = ("record", "window", "weight_group", "singular_values")


class WithSettings(TyperCommand):
    """Adds the options once they are needed, so that other commands do not import the simulator."""

    _is_complete = False

    def get_params(self, ctx: Any) -> Any:
        if not self._is_complete:
            from plateaux.simulation.problems.catalogue import BUILT_IN

            taken = {parameter.name for parameter in self.params}
            self.params += [option for option in _options() if option.name not in taken]
            self.epilog = (
                f"The problems are {', '.join(BUILT_IN)}. Each has its published settings as "
                "defaults; those in brackets hold without --problem."
            )
            self._is_complete = True
        return super().get_params(ctx)


def _options() -> list[Any]:
    def holder() -> None:
        """Typer makes options only from a function's signature."""

    parameters = [_parameter(name, by_owner) for name, by_owner in _declarations().items()]
    holder.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(holder)
    return typer.main.get_command(app).params


def _declarations() -> dict[str, dict[str, Any]]:
    """Return each setting's declarations, by the problem's name, or by "" if all have it."""
    from plateaux.simulation.conditions import COMMON
    from plateaux.simulation.problems.catalogue import BUILT_IN
    from plateaux.simulation.problems.patterns import Patterns
    from plateaux.simulation.recording import RecordSettings

    found = {name: {"": one} for name, one in (RecordSettings.declared() | COMMON).items()}
    for problem, kind in (BUILT_IN | {"Patterns": Patterns}).items():
        for name, declared in kind.declared().items():
            found.setdefault(name, {})[problem] = declared
    return found


def _parameter(name: str, by_owner: dict[str, Any]) -> inspect.Parameter:
    is_list = name in _UNSWEPT_LISTS or any(declared.sweeps for declared in by_owner.values())
    option = typer.Option(
        None,
        f"--{name.replace('_', '-')}",
        help=_meaning(by_owner) + _defaults(name),
        metavar="LIST" if is_list else "VALUE",
        show_default=False,
        callback=_remember,
        expose_value=False,
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=str)


def _remember(context: typer.Context, parameter: typer.CallbackParam, text: str | None) -> None:
    context.meta.setdefault(TYPED_SETTINGS, {})[parameter.name] = text


def _meaning(by_owner: dict[str, Any]) -> str:
    """Give each meaning once, and with its problem's name unless several problems share one."""
    owners = {declared.meaning: owner for owner, declared in by_owner.items()}
    if "" in by_owner or len(owners) < len(by_owner):
        return " ".join(owners)
    return " ".join(f"{owner}: {meaning}" for meaning, owner in owners.items())


def _defaults(name: str) -> str:
    """Return text such as " [3; patterns: 2]", with each default that holds without --problem."""
    from plateaux.simulation.simulate import defaults

    prefixes = {"simulate": "", "simulate_series": "series: ", "simulate_patterns": "patterns: "}
    texts: dict[Any, str] = {}
    for simulation, prefix in prefixes.items():
        if value := defaults(simulation).get(name):
            texts.setdefault(value, f"{prefix}{value}")
    return f" [{'; '.join(texts.values())}]" if texts else ""
