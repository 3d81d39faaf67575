"""From a model formula and the settings of a study to a design matrix.

formulaic parses the formula and builds the matrix. It would hand each factor such as ``log(lr)`` to
Python's `eval`; here factors are computed from their syntax tree instead, which may hold only
settings, numbers, arithmetic and a few functions. So a formula from anywhere is safe to fit.
"""

import ast
import operator
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import lru_cache
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.validate import find_label

if TYPE_CHECKING:
    from formulaic import SimpleFormula

_MOST_COLUMNS = 300  # a fit takes time as their square, for each run

# Crossing doubles the terms and a power multiplies them, before any of them can be counted.
_MOST_CHARACTERS, _MOST_CROSSINGS, _HIGHEST_POWER = 2000, 10, 3
_HIGHEST_DEGREE = 20
_RESPONSE = re.compile(r"\s*(|(critical_)?time|log\((critical_)?time\))\s*~")
_LOGARITHMS = ("log", "log2", "log10")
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
    main_effect: np.ndarray  # for each term, whether it is no interaction
    logarithm: np.ndarray  # whether it is a logarithm, and so its coefficient an exponent


class Formula:
    """The right-hand side of a model formula, over the settings called `known`."""

    def __init__(self, text: str, known: list[str]) -> None:
        if len(text) > _MOST_CHARACTERS:
            raise ValueError(f"The formula has more than {_MOST_CHARACTERS:,} characters.")
        self.text, self.known = text, known
        self.aliases: dict[str, str] = {}  # for names that are no Python names: alias to spelling
        try:
            self.parsed = _parse(self._with_aliases(text))
            self.trees = {
                factor.expr: ast.parse(factor.expr, mode="eval").body
                for term in self.parsed
                for factor in term.factors
                if factor.eval_method.value != "literal"
            }
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"Cannot read formula={text!r}: {self._reason(error)}") from None
        names = (name for tree in self.trees.values() for name in self._settings_in(tree))
        self.settings = list(dict.fromkeys(names))

    def _with_aliases(self, text: str) -> str:
        """Replace names such as lambda or model/width, with or without backticks, by plain ones."""
        odd = [name for name in self.known if name[:1].isalpha() and not _is_plain(name)]
        bare = [rf"(?<![\w.]){re.escape(name)}(?!\w)" for name in sorted(odd, key=len)[::-1]]

        def alias(match: re.Match) -> str:
            spelling, name = match[0], match[0].strip("`")
            if spelling[0] in "'\"":  # a level, as in opt == "sgd"
                return spelling
            if _is_plain(name):
                return name
            key = f"_{name.encode().hex()}_"
            self.aliases.setdefault(key, spelling)
            return key

        return re.sub("|".join(["'[^']*'", '"[^"]*"', "`[^`]*`", *bare]), alias, text)

    def _name(self, word: str) -> str:
        return self.aliases.get(word, word).strip("`")

    def _spelled(self, text: str) -> str:
        """Undo the aliases. As in formulaic, a name that is a factor by itself has no backticks."""
        for key, spelling in self.aliases.items():
            alone = rf"(?:^|(?<=:)){key}(?=$|[:\[])"
            text = self._name(key).join(re.split(alone, text)).replace(key, spelling)
        return text

    def _reason(self, error: Exception) -> str:
        return textwrap.shorten(self._spelled(str(error).partition("\n")[0]), 200)

    def _settings_in(self, node: ast.AST) -> list[str]:
        if isinstance(node, ast.Call):
            return [name for one in (*node.args, *node.keywords) for name in self._settings_in(one)]
        if not isinstance(node, ast.Name | ast.Attribute):
            return [name for one in ast.iter_child_nodes(node) for name in self._settings_in(one)]
        if (name := self._name(ast.unparse(node))) not in self.known:
            raise ValueError(f"The formula names {name!r}, but the settings are {self.known}.")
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
            columns |= {key: columns.get(self._name(key)) for key in self.aliases}
            with np.errstate(all="ignore"):
                factors = {key: _value(one, columns, functions) for key, one in self.trees.items()}
            self._check_sizes(factors)
            plain = SimpleFormula([Term(map(looked_up, term.factors)) for term in self.parsed])
            matrix = plain.get_model_matrix(
                pd.DataFrame(index=range(size)), factors, output="numpy", na_action="ignore"
            )
        except (FormulaicError, TypeError, ValueError) as error:
            raise ValueError(f"Cannot use formula={self.text!r}: {self._reason(error)}") from None
        values = np.array(matrix, dtype=float, order="F")
        for name in settings:
            values[columns[name].isna().to_numpy()] = np.nan
        main_effect, logarithm = np.zeros((2, values.shape[1]), bool)
        for term, places in matrix.model_spec.term_indices.items():
            main_effect[places] = len(term.factors) == 1
            logarithm[places] = _function_of(self.trees.get(term.factors[0].expr)) in _LOGARITHMS
        terms = [self._spelled(name) for name in matrix.model_spec.column_names]
        return Design(values, terms, main_effect, logarithm & main_effect)

    def _check_sizes(self, factors: Mapping[str, Any]) -> None:
        for key, value in factors.items():
            if not np.ndim(value):
                raise ValueError(f"{key} depends on no setting.")
        widths = {
            key: len(value.cat.categories) if hasattr(value, "cat") else np.shape(value)[1:] or 1
            for key, value in factors.items()
        }
        total = sum(
            np.prod([np.prod(widths.get(factor.expr, 1), dtype=float) for factor in term.factors])
            for term in self.parsed
        )
        if total > _MOST_COLUMNS:
            raise ValueError(
                f"it has about {total:,.0f} coefficients, and the most is {_MOST_COLUMNS}. Use "
                "fewer interactions, or take a setting with many levels as a number."
            )


def _is_plain(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not iskeyword(name)


@lru_cache(maxsize=32)
def _parse(text: str) -> "SimpleFormula":
    import formulaic  # slow to import

    if response := _RESPONSE.match(text):
        text = text[response.end() :]
    _check_operators(text)
    try:
        parsed = formulaic.Formula(text)
    except formulaic.errors.FormulaicError as error:
        raise ValueError(error) from None
    except (AttributeError, RecursionError):  # how formulaic fails on some brackets
        raise ValueError("its brackets do not match, or are nested too deeply.") from None
    if not isinstance(parsed, formulaic.SimpleFormula) or not text.strip() or not len(parsed):
        raise ValueError("it must be a sum of terms, without '~' or '|', as in 'log(lr) + opt'.")
    return parsed


def _check_operators(text: str) -> None:
    """Refuse what would take for ever to expand, and a power that would silently do nothing."""
    outline = re.sub(r"\{[^{}]*\}", "x", text)
    count = 1
    while count:  # from the inside out, a call becomes a name and other brackets become <>
        outline, calls = re.subn(r"\w\([^()]*\)", "x", outline)
        outline, count = re.subn(r"(?<!\w)\(([^()]*)\)", r"<\1>", outline)
        count += calls
    if re.search(r"\w\s*(\*\*|\^)", outline):
        raise ValueError(
            "a power would cross a term with itself, which changes nothing; write a square as "
            "I(log(lr) ** 2)."
        )
    powers = re.findall(r"(?:\*\*|\^)\s*(\d*)", outline)
    high = len(powers) > 1 or any(not power or int(power) > _HIGHEST_POWER for power in powers)
    if high or len(re.findall(r"[*/]|>\s*:", outline)) > _MOST_CROSSINGS:
        raise ValueError("it has too many interactions; list those that matter.")


def _function_of(node: ast.expr | None) -> str:
    """Return the name of the function that `node` calls, or "" if it is no call."""
    return ast.unparse(node.func).removeprefix("np.") if isinstance(node, ast.Call) else ""


def _value(node: ast.expr, columns: Mapping[str, Any], functions: Mapping[str, Callable]) -> Any:
    def value(child: ast.expr) -> Any:
        return _value(child, columns, functions)

    def number(child: ast.expr) -> Any:
        return np.asarray(value(child), dtype=float)  # so that 9**9**9 overflows at once

    match node:
        case ast.Name(name):
            return columns[name]
        case ast.Constant(value=int() | float() | str()):
            return node.value
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](number(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](number(left), number(right))
        case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return np.asarray(_OPERATORS[type(op)](value(left), value(right)), dtype=float)
        case ast.Call(_, args, keywords) if _function_of(node) in functions:
            options = {str(keyword.arg): value(keyword.value) for keyword in keywords}
            return functions[_function_of(node)](*map(value, args), **options)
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
    codes, distinct = pd.factorize(values)  # −1 is a missing value
    levels = distinct.tolist()
    column = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
    if first is not None:
        if (baseline := find_label(levels, first)) is None:
            raise ValueError(f"the baseline {first!r} is not among the levels {levels}.")
        order = sorted(levels, key=lambda level: level != baseline)
        column = column.reorder_categories(pd.Index(order, dtype=object))
    return pd.Series(column)
