"""Text and tables as LaTeX, for pdfLaTeX with the packages booktabs and graphicx."""

import re
import unicodedata

from plateaux.analysis.wording import Estimate
from plateaux.report.document import Table, Verdict

_ROWS_A_PAGE, _LETTERS_A_LINE = 40, 100
_LONGEST_CELL = 45  # letters; a column with longer ones is set as paragraphs
_RAISED, _LOWERED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "₋₀₁₂₃₄₅₆₇₈₉"
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega"
)
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True))
_MATH = {
    "×": r"\times", "−": "-", "→": r"\to", "∞": r"\infty", "≤": r"\le", "≥": r"\ge", "±": r"\pm",
    "÷": r"\div", "·": r"\cdot", "≈": r"\approx", "<": "<", ">": ">", "|": "|", "⟨": r"\langle",
    "⟩": r"\rangle", "½": r"\frac{1}{2}", "√": r"\surd", "µ": r"\mu",
}  # fmt: skip
_SYMBOLS = {
    **{letter: rf"\{letter}" for letter in "&%$#_{}"},
    **{letter: f"${code}$" for letter, code in _MATH.items()},
    **{letter: rf"$\{name}$" for letter, name in _GREEK.items()},
    **{letter: f"$^{{{digit}}}$" for letter, digit in zip(_RAISED, "-0123456789", strict=True)},
    **{letter: f"$_{{{digit}}}$" for letter, digit in zip(_LOWERED, "-0123456789", strict=True)},
    **{letter: f"{{{letter}}}" for letter in "[]*"},  # which a line break would take as options
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"“": "``", "”": "''", "’": "'", "‘": "`", "`": r"\`{}", '"': r"\texttt{\char34}"},
    **{"–": "--", "—": "---", "…": r"\ldots{}", "\xa0": "~", "ß": r"\ss{}", "ø": r"\o{}"},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def escaped(text: object) -> str:
    r"""Return `text` so that LaTeX prints it as it is.

    >>> print(escaped("test_acc < 50% at λ = 2×"))
    test\_acc $<$ 50\% at $\lambda$ = 2$\times$
    """
    letters = re.sub(r"[^\S\xa0]+", " ", str(text))
    return "".join(map(_letter, re.sub("-(?=-)", "-\0", letters)))


def _letter(letter: str) -> str:
    if letter in _SYMBOLS:
        return _SYMBOLS[letter]
    if not letter.isprintable():
        return "{}"
    if letter.isascii():
        return letter
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{base}}}"
    # XeLaTeX and LuaLaTeX take any letter. pdfLaTeX would stop at it, and prints its number.
    return rf"\ifdefined\Umathcode {letter}\else(U+{ord(letter):04X})\allowbreak\fi{{}}"


def latex_table(block: Table, name: str) -> str:
    """Return a booktabs table, labelled ``tab:NAME``. A long one goes on in further floats."""
    by_column = list(zip(block.header, *block.rows, strict=True))
    is_long = [max(map(len, map(_cell_text, column))) > _LONGEST_CELL for column in by_column]
    paragraph = rf"p{{{0.6 / max(sum(is_long), 1):.2f}\linewidth}}"
    columns = "".join(paragraph if long else "l" for long in is_long)
    letters = (max(len(str(cell)) for cell in column) for column in by_column)
    stacked = sum(letters) > _LETTERS_A_LINE  # Intervals then go below their estimates.
    per_page = _ROWS_A_PAGE // 2 if stacked else _ROWS_A_PAGE
    caption = escaped(". ".join(filter(None, [block.title or name.capitalize(), block.note])))
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for start in range(0, max(len(block.rows), 1), per_page):
        rows = [block.header, *block.rows[start : start + per_page]]
        header, *body = (" & ".join(_cell(cell, stacked) for cell in row) + r" \\" for row in rows)
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{escaped(block.title)}, continued.}}"
            if start
            else rf"\caption{{{caption}}}\label{{tab:{name}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def _cell_text(cell: object) -> str:
    return cell.value if isinstance(cell, Estimate) else str(cell)


def _cell(cell: object, stacked: bool) -> str:
    if isinstance(cell, Estimate) and cell.interval:
        value, interval = escaped(cell.value), rf"{{\scriptsize({escaped(cell.interval)})}}"
        if stacked:
            return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{value}\\{interval}\end{{tabular}}"
        return f"{value} {interval}"
    if isinstance(cell, Verdict) and cell.tone != "open":
        return rf"\textbf{{{escaped(cell)}}}"
    return "{}" + escaped(cell) if str(cell).startswith("(") else escaped(cell)  # no rule's option
