"""Read JSON and JSON Lines logs."""

import json
import math
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from plateaux.io.readers.log import RUN, STEP_NAMES, Log, first_named, is_counter
from plateaux.io.tables import UNNAMED, NoData, open_text
from plateaux.io.tables.cells import number
from plateaux.variables.metrics import is_outcome

_SETTINGS_KEYS = {"meta", "metadata", "config", "args", "hparams", "params", "settings"}
_RECORDS_KEYS = ("log_history", "history", "records", "metrics", "logs", "log", "data", "runs")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_MAX_LIST = 64  # longer lists within a record are data, not a few metrics


def read_json(path: Path) -> list[Log]:
    """Read the records of a file of JSON or JSON Lines; it may hold several runs."""
    with open_text(path) as file:
        text = file.read()
    try:
        try:
            data = _decode(text)
            found = _runs(data)
            if not found and path.suffix.lower() != ".json":  # the first of its lines
                found = [("", *_records({1: data}, "line"))]
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise _invalid(path, error.lineno, error) from None
            found = [("", *_records(_lines(text, path), "line"))]
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to be a log; flatten it.") from None
    if not found:
        raise NoData(f"{path} holds no records and no lists of numbers; give a training log.")
    return [
        Log(str(path), table.assign(**{RUN: name}) if name else table, settings)
        for name, table, settings in found
    ]


# NaN stands for a blank in a table, so a logged NaN becomes inf.
_decode = json.JSONDecoder(
    parse_constant=lambda word: -math.inf if word[0] == "-" else math.inf
).decode


def _invalid(path: Path, line: int, error: json.JSONDecodeError) -> ValueError:
    return ValueError(
        f"{path}, line {line}, column {error.colno}: not valid JSON ({error.msg}); "
        "look for a stray comma, a comment or a cut-off end."
    )


def _lines(text: str, path: Path) -> dict[int, Any]:
    lines = text.split("\n")
    records = {}
    for i, line in enumerate(lines, 1):
        try:
            if line.strip():
                records[i] = _decode(line)
        except json.JSONDecodeError as error:
            if i < len(lines):
                raise _invalid(path, i, error) from None
            warnings.warn(f"{path}: the last line is cut off, and was left out.", stacklevel=2)
    return records


def _runs(data: Any, name: str = "") -> list[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Find the name, the table and the settings of each run in a JSON value."""
    if isinstance(data, list):
        return _runs_in_list(data, name)
    if not isinstance(data, dict):
        return []
    if _is_records(data.get("log_history")):
        return [(name, _records(dict(enumerate(_trainer_records(data), 1)))[0], {})]
    settings = _settings(data)
    for key in _RECORDS_KEYS:
        if isinstance(data.get(key), list | dict) and (found := _runs(data[key], name)):
            settings = _settings({k: v for k, v in data.items() if k != key})
            return [(run, table, settings | own) for run, table, own in found]
    if tables := _from_nested_curves(data):
        named = len(tables) > 1
        return [
            (f"{name}/{i}".lstrip("/") if named else name, t, settings)
            for i, t in enumerate(tables)
        ]
    flat = _flat(data, lists=False)
    if not any(map(_is_curve, data.values())):
        nested = {key: _runs(value, f"{name}/{key}".lstrip("/")) for key, value in data.items()}
        found = [run for key, runs in nested.items() if not _is_settings(key) for run in runs]
        if len(found) == 1:
            return [(name, found[0][1], settings | found[0][2])]
        if not {"train", "val", "test"} & set(data) or not any(map(_is_curve, flat.values())):
            return found
    curves = {
        key: values
        for key, values in flat.items()
        if _is_curve(values) and not _is_settings(key.split("/")[0])
    }
    return [(name, _columns(curves), settings)] if curves else []


def _runs_in_list(data: list[Any], name: str) -> list[tuple[str, pd.DataFrame, dict[str, Any]]]:
    if _is_curve(data):
        return [(name, pd.DataFrame({"value": data}, dtype=object), {})]
    if data and all(map(_is_curve, data)):
        widths = {len(row) for row in data}
        if widths == {3} and isinstance(data[0][0], float) and data[0][0] > 1e9:  # TensorBoard
            return [(name, pd.DataFrame(data, columns=["Wall time", "Step", "Value"]), {})]
        if _is_pairs(data):
            return [(name, pd.DataFrame(data, columns=["step", "value"]), {})]
    elif not _is_records(data):
        return []
    elif not all(_holds_a_run(record) for record in data):
        return [(name, *_records(dict(enumerate(data, 1))))]
    return [run for i, item in enumerate(data) for run in _runs(item, f"{name}/{i}".lstrip("/"))]


def _from_nested_curves(data: dict[str, Any]) -> list[pd.DataFrame]:
    """Read metrics that are given by step, as pairs of a step and a value, or as a list of runs."""
    if data and all(isinstance(v, dict) and _is_by_step(v) for v in data.values()):
        return [pd.DataFrame(data, dtype=object).rename_axis(UNNAMED).reset_index()]
    nested = {k: v for k, v in data.items() if isinstance(v, list) and v and all(map(_is_curve, v))}
    if not any(map(is_outcome, nested)):
        return []
    if all(_is_pairs(rows) for rows in nested.values()):
        rows = [(step, key, value) for key, pairs in nested.items() for step, value in pairs]
        return [pd.DataFrame(rows, columns=["step", "metric", "value"], dtype=object)]
    shared = {key: value for key, value in data.items() if _is_curve(value) and is_counter(key)}
    return [
        _columns(shared | {key: runs[i] for key, runs in nested.items() if i < len(runs)})
        for i in range(max(map(len, nested.values())))
    ]


def _is_by_step(values: dict[str, Any]) -> bool:
    return all(key.isdecimal() for key in values) and _is_curve(list(values.values()))


def _is_pairs(rows: list[list[Any]]) -> bool:
    return all(len(row) == 2 and isinstance(row[0], int) for row in rows)


def _holds_a_run(record: dict[str, Any]) -> bool:
    """Tell an object with whole curves from the record of one step."""
    step = first_named(record, STEP_NAMES)
    if any(isinstance(record.get(key), list) for key in _RECORDS_KEYS):
        return True
    return (step is None or _is_curve(record[step])) and bool(_runs(record))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _is_curve(value: Any) -> bool:
    if not isinstance(value, list) or any(isinstance(v, list | dict) for v in value):
        return False
    return any(not isinstance(v, str) or v[-1:].isdigit() for v in value if v is not None)


@lru_cache(maxsize=1024)  # It is asked about every key of every record.
def _is_settings(key: str) -> bool:
    return key.strip("_").lower() in _SETTINGS_KEYS


def _settings(data: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that stand beside the records in `data`."""
    found: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, dict) and _is_settings(key):
            found |= value
        elif not isinstance(value, list | dict):
            found[key] = value
    return as_settings(found)


def as_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Return nested settings as numbers, flags and text, without those that are not set.

    >>> as_settings({"adam": {"lr": "1e-3", "betas": [0.9, "0.98"]}, "seed": None})
    {'adam/lr': 0.001, 'adam/betas': '[0.9, 0.98]'}
    """
    typed = {name: _typed(value) for name, value in _flat(config, lists=False).items()}
    return {
        name: value if isinstance(value, int | float) else str(value)
        for name, value in typed.items()
        if value is not None
    }


def _typed(setting: Any) -> Any:
    if isinstance(setting, list):
        return list(map(_typed, setting))
    if not isinstance(setting, str):
        return setting
    if setting.lower() in _WORDS:
        return _WORDS[setting.lower()]
    return setting if "," in setting or number(setting) is None else number(setting)


def _flat(record: dict[str, Any], *, lists: bool = True, prefix: str = "") -> dict[str, Any]:
    """Name nested values by their path, as in ``eval/loss`` or ``heads/0``."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(value, lists=lists, prefix=f"{prefix}{key}/")
        elif lists and isinstance(value, list):
            if len(value) <= _MAX_LIST:
                items = {str(i): item for i, item in enumerate(value)}
                flat |= _flat(items, prefix=f"{prefix}{key}/")
        else:
            flat[prefix + key] = value
    return flat


def _records(records: dict[int, Any], unit: str = "record") -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the table of `records`, and the settings that a line before them states."""
    rows, settings = {}, {}
    for i, record in records.items():
        if not isinstance(record, dict):
            record = {"value": record}
        stated = {key: value for key, value in record.items() if _is_settings(key)}
        if stated and len(stated) == len(record):
            settings = _settings(stated)
        elif set(record) != {"_summary"}:
            rows[i] = (settings, _flat(record))
    index = pd.Index(list(rows), name=unit)
    if all(stated == settings for stated, _ in rows.values()):
        return pd.DataFrame([row for _, row in rows.values()], index, dtype=object), settings
    return pd.DataFrame([stated | row for stated, row in rows.values()], index, dtype=object), {}


def _columns(curves: dict[str, list[Any]]) -> pd.DataFrame:
    """Set lists side by side. Those of another length need steps of their own, as `val_steps`."""
    step = first_named(curves, STEP_NAMES)
    main = step or max(curves, key=lambda key: (is_outcome(key), len(curves[key])))
    tables = []
    odd: list[str] = []
    for length in dict.fromkeys(len(curves[key]) for key in (main, *curves)):
        alike = {key: values for key, values in curves.items() if len(values) == length}
        own = step if main in alike else first_named(alike, [r".+_(step|epoch|iter|iteration)s?"])
        if main in alike or (step and own):
            table = pd.DataFrame(alike, pd.RangeIndex(1, length + 1, name="item"), dtype=object)
            tables.append(table.rename(columns={own: step}))
        else:
            odd += alike
    if odd:
        warnings.warn(
            f"The lists {odd} are not as long as {main!r}, so their steps are unknown and they "
            "were left out; save them with their steps.",
            stacklevel=2,
        )
    return pd.concat(tables)


def _trainer_records(state: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the records of a Hugging Face Trainer, without its closing summary."""
    # The Trainer filters NaN out of the loss that it logs, so a diverged run shows a loss of 0.
    return [
        record | {"loss": math.inf}
        if record.get("loss") == 0 and record.get("grad_norm") == math.inf
        else record
        for record in state["log_history"]
        if "train_runtime" not in record
    ]
