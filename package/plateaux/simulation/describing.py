"""What simulated runs say of themselves in a report. All of it comes from the declared parts."""

import xarray as xr

from plateaux import formatting
from plateaux.simulation.conditions import COMMON, Condition, warnings_for
from plateaux.simulation.problems.maps import Map
from plateaux.simulation.provenance import class_of, conditions_of
from plateaux.simulation.recording import RecordSettings
from plateaux.simulation.settings.declaration import Part
from plateaux.variables import fixed_settings


def title(runs: xr.Dataset) -> str:
    """Return the title that the problem gives a report, or else ""."""
    kind = class_of(runs)
    return kind.title if kind else ""


def meanings(runs: xr.Dataset) -> dict[str, str]:
    """Return what each setting of a simulation means."""
    kind = class_of(runs)
    declared = (kind.declared() if kind else {}) | COMMON | RecordSettings.declared()
    return {name: setting.meaning for name, setting in declared.items()}


def warnings_of(runs: xr.Dataset) -> list[str]:
    """Repeat what the simulation warned of, such as an orbit that collapses."""
    return warnings_for(_conditions(runs))


def draws_map(runs: xr.Dataset) -> bool:
    """Say whether the networks learn a function of one number that is worth a figure."""
    kind = class_of(runs)
    return kind is not None and issubclass(kind, Map) and kind.inputs == 1


def sample_size(runs: xr.Dataset) -> int:
    """Return the most examples that a Hessian of these runs is taken over."""
    conditions = _conditions(runs)
    return max(len(one.problem.sample(0).inputs) for one in (conditions[0], conditions[-1]))


def methods(runs: xr.Dataset) -> str:
    """Return a paragraph on the problem, the network and the training."""
    kind, conditions = class_of(runs), _conditions(runs)
    sentences = [kind.description if kind else f"The problem is {fixed_settings(runs)['problem']}."]
    if conditions:
        subjects = ("Problem", "Network", "Objective", "Training")
        for subject, parts in zip(subjects, zip(*conditions, strict=True), strict=True):
            sentences.append(_sentence(subject, parts, conditions))
        sentences.append(_measures(conditions[0], runs))
    sentences.append("A seed gives the same initial weights wherever the network is the same.")
    return " ".join(filter(None, sentences))


def _conditions(runs: xr.Dataset) -> list[Condition]:
    try:
        return conditions_of(runs)
    except ValueError:  # A selection may have dropped a setting, or the data.
        return []


def _sentence(subject: str, parts: tuple[Part, ...], conditions: list[Condition]) -> str:
    """List the settings of one kind of part, but for those that are off or have no effect."""
    phrases = []
    for name, setting in parts[0].declared().items():
        values = list(dict.fromkeys(getattr(part, name) for part in parts))
        is_off = values == [setting.default] and setting.default in (None, 0, "none")
        is_replaced = name.startswith("hidden_") and conditions[0].network.widths
        if not (is_off or is_replaced) and setting.applies_to(one.settings for one in conditions):
            phrases.append(f"{name.replace('_', ' ')} = {_alternatives(values)}")
    return f"{subject}: {'; '.join(phrases)}." if phrases else ""


def _alternatives(values: list) -> str:
    if isinstance(values[0], tuple):
        return f"({', '.join(map(formatting.value, values[0]))})"
    if len(values) > 4:
        return f"one of {len(values):,} values"
    return " or ".join(map(formatting.value, values))


def _measures(condition: Condition, runs: xr.Dataset) -> str:
    problem, sentences = condition.problem, []
    if condition.loss.loss_function == "squared":
        sentences.append("The squared loss is the mean of ½·error².")
    if "test_loss" in runs and "test_loss" in problem.measures(condition.architecture):
        sentences.append("The test loss is exact, from the weights at each record.")
    elif "test_loss" in runs:
        sentences.append("Test measures are taken at the weights of each record.")
    return " ".join(sentences)
