"""From a model formula and the settings of a study to a design matrix.

formulaic parses the formula and builds the matrix. It would hand each factor such as ``log(lr)`` to
Python's `eval`; here factors are computed from their syntax tree instead, which may hold only
settings, numbers, arithmetic and a few functions. So a formula from anywhere is safe to fit.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from formulaic import SimpleFormula

MOST_COLUMNS = 300  # a fit takes time as their square, for each run

# Crossing doubles the terms and a power multiplies them, before any of them can be counted.
_MOST_CHARACTERS, _MOST_CROSSINGS, _HIGHEST_POWER = 2000, 10, 3
_HIGHEST_DEGREE = 20
_RESPONSE = re.compile(r"\s*(|(critical_)?time|log\((critical_)?time\))\s*~")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class Design(NamedTuple):
    matrix: np.ndarray  # (condition, term); not finite where a setting is missing or out of range
    terms: list[str]


class Formula:
    """The right-hand side of a model formula, over the settings called `known`."""

    def __init__(self, text: str, known: list[str]) -> None:
        self.text, self.known = text, known
        self.parsed = _parse(text)
        self.trees = {
            factor.expr: _tree(factor.expr, factor.eval_method.value == "lookup")
            for term in self.parsed
            for factor in term.factors
            if factor.eval_method.value != "literal"
        }
        names = (name for tree in self.trees.values() for name in self._settings_in(tree))
        self.settings = list(dict.fromkeys(names))

    def _settings_in(self, node: ast.AST) -> list[str]:
        if isinstance(node, ast.Call):
            return [name for one in (*node.args, *node.keywords) for name in self._settings_in(one)]
        if not isinstance(node, ast.Name | ast.Attribute):
            return [name for one in ast.iter_child_nodes(node) for name in self._settings_in(one)]
        if (name := ast.unparse(node)) not in self.known:
            raise ValueError(
                f"The formula names {name!r}, but the settings are {self.known}. A name with a "
                "slash, dash or space goes between backticks."
            )
        return [name]

    def design(self, settings: Mapping[str, np.ndarray], baseline: Mapping[str, Any]) -> Design:
        """Return a row for each condition, given the value of each setting in each."""
        from formulaic import SimpleFormula
        from formulaic.errors import FormulaicError
        from formulaic.parser.types import Factor, Term

        def looked_up(factor: Factor) -> Factor:
            return (
                Factor(factor.expr, eval_method="lookup") if factor.expr in self.trees else factor
            )

        size = max(map(len, settings.values()), default=1)
        functions = _functions(baseline)
        try:
            columns = {name: _column(name, one, baseline) for name, one in settings.items()}
            with np.errstate(all="ignore"):
                factors = {key: _value(one, columns, functions) for key, one in self.trees.items()}
            self._require_few_columns(factors)
            plain = SimpleFormula([Term(map(looked_up, term.factors)) for term in self.parsed])
            matrix = plain.get_model_matrix(
                pd.DataFrame(index=range(size)), factors, output="numpy", na_action="ignore"
            )
        except (FormulaicError, TypeError, ValueError) as error:
            raise ValueError(f"Cannot use formula={self.text!r}: {_first_line(error)}") from None
        values = np.array(matrix, dtype=float, order="F")
        for column in columns.values():
            values[column.isna().to_numpy()] = np.nan
        return Design(values, list(matrix.model_spec.column_names))

    def _require_few_columns(self, factors: Mapping[str, Any]) -> None:
        widths = {
            key: len(value.cat.categories) if hasattr(value, "cat") else np.shape(value)[1:] or 1
            for key, value in factors.items()
        }
        total = sum(
            np.prod([np.prod(widths.get(factor.expr, 1), dtype=float) for factor in term.factors])
            for term in self.parsed
        )
        if total > MOST_COLUMNS:
            raise ValueError(
                f"it has about {total:,.0f} coefficients, and the most is {MOST_COLUMNS}. Use "
                "fewer interactions, or take a setting with many levels as a number."
            )


@lru_cache(maxsize=32)
def _parse(text: str) -> "SimpleFormula":
    import formulaic

    if response := _RESPONSE.match(text):
        text = text[response.end() :]
    _require_short(text)
    try:
        parsed = formulaic.Formula(text)
    except (formulaic.errors.FormulaicError, SyntaxError, RecursionError, ValueError) as error:
        raise ValueError(f"Cannot read formula={text!r}: {_first_line(error)}") from None
    if not isinstance(parsed, formulaic.SimpleFormula) or not text.strip() or not len(parsed):
        raise ValueError(
            f"formula={text!r} must be a sum of terms, without '~' or '|', as in "
            "'log(lr) + optimizer'."
        )
    return parsed


def _require_short(text: str) -> None:
    """Refuse what would take for ever to expand, and a power that would silently do nothing."""
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"The formula has more than {_MOST_CHARACTERS:,} characters.")
    outline = re.sub(r"`[^`]*`|\{[^{}]*\}", "x", text)
    count = 1
    while count:  # from the inside out, a call becomes a name and other brackets become <>
        outline, calls = re.subn(r"\w\([^()]*\)", "x", outline)
        outline, count = re.subn(r"(?<!\w)\(([^()]*)\)", r"<\1>", outline)
        count += calls
    if re.search(r"\w\s*(\*\*|\^)", outline):
        raise ValueError(
            f"In formula={text!r} a power would cross a term with itself, which changes nothing; "
            "write a square as I(log(lr) ** 2)."
        )
    powers = re.findall(r"(?:\*\*|\^)\s*(\d*)", outline)
    high = len(powers) > 1 or any(not power or int(power) > _HIGHEST_POWER for power in powers)
    if high or len(re.findall(r"[*/]|>\s*:", outline)) > _MOST_CROSSINGS:
        raise ValueError(f"formula={text!r} has too many interactions; list those that matter.")


def _tree(factor: str, is_name: bool) -> ast.expr:
    if is_name:
        return ast.Name(factor)
    quoted = dict(enumerate(re.findall(r"`([^`]*)`", factor)))
    numbers = iter(quoted)
    try:
        tree = ast.parse(re.sub(r"`[^`]*`", lambda _: f"_q{next(numbers)}", factor), mode="eval")
    except SyntaxError:
        raise ValueError(f"Cannot read {factor!r} in the formula.") from None
    names = {f"_q{number}": name for number, name in quoted.items()}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree.body


def _value(node: ast.expr, columns: Mapping[str, Any], functions: Mapping[str, Callable]) -> Any:
    def value(child: ast.expr) -> Any:
        return _value(child, columns, functions)

    def number(child: ast.expr) -> Any:
        return np.asarray(value(child), dtype=float)  # so that 9**9**9 overflows at once

    match node:
        case ast.Name() | ast.Attribute():
            return columns[ast.unparse(node)]
        case ast.Constant(value=int() | float() | str()):
            return node.value
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](number(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](number(left), number(right))
        case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return np.asarray(_OPERATORS[type(op)](value(left), value(right)), dtype=float)
        case ast.Call(func, args, keywords) if ast.unparse(func).removeprefix("np.") in functions:
            options = {str(keyword.arg): value(keyword.value) for keyword in keywords}
            return functions[ast.unparse(func).removeprefix("np.")](*map(value, args), **options)
    raise ValueError(
        f"{ast.unparse(node)!r} is not allowed; use settings, numbers, arithmetic and the "
        f"functions {', '.join(functions)}."
    )


def _functions(baseline: Mapping[str, Any]) -> dict[str, Callable]:
    from formulaic import transforms

    def of_numbers(function: Callable) -> Callable:
        return lambda values: function(np.asarray(values, dtype=float))

    def as_levels(values: Any, first: Any = None) -> pd.Series:
        name = str(getattr(values, "name", ""))
        return _levels(np.asarray(values), baseline.get(name) if first is None else first)

    def polynomial(values: Any, degree: int = 1, raw: bool = False) -> Any:
        if not 1 <= degree <= _HIGHEST_DEGREE:
            raise ValueError(f"the degree of poly must be from 1 to {_HIGHEST_DEGREE}.")
        return transforms.poly(np.asarray(values, dtype=float), degree, raw=raw)

    plain: dict[str, Callable] = {
        one.__name__: one for one in (np.log, np.log2, np.log10, np.exp, np.sqrt)
    }
    plain |= {
        "abs": np.abs,
        "I": lambda x: x,
        "center": lambda x: x - np.nanmean(x),
        "scale": lambda x: (x - np.nanmean(x)) / np.nanstd(x, ddof=1),
    }
    return {name: of_numbers(function) for name, function in plain.items()} | {
        "poly": polynomial,
        "C": as_levels,
        "Treatment": lambda reference: reference,
        "contr.treatment": lambda base: base,
    }


def _column(name: str, values: np.ndarray, baseline: Mapping[str, Any]) -> pd.Series:
    if values.dtype.kind in "iuf":
        return pd.Series(values, name=name)
    return _levels(values, baseline.get(name)).rename(name)


def _levels(values: np.ndarray, first: Any) -> pd.Series:
    """Take values as levels, in the order in which they come but with `first` in front."""
    codes, found = pd.factorize(values)
    levels = found.tolist()
    if first is not None and first not in levels:
        raise ValueError(f"the baseline {first!r} is not among the levels {levels}.")
    order = sorted(levels, key=lambda level: level != first)
    place = {level: index for index, level in enumerate(order)}
    codes = np.array([*map(place.get, levels), -1])[codes]  # −1 is a missing value
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(order, dtype=object)))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
