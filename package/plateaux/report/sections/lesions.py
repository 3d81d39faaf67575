"""The section on the loss after damage."""

from plateaux import plots
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.geometry.damage import lesion_medians
from plateaux.report.document import Block, Figure
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence
from plateaux.report.tables import lesion_table


def lesions(evidence: Evidence) -> Part:
    """Show the result of `lesion`."""
    runs = say.latest(evidence.runs)
    if "lesion_loss" not in runs or "intact_loss" not in runs:
        return Part("Lesions", [])
    medians = lesion_medians(runs, evidence.overview.confidence_level)
    damaged, intact, ratio = medians["damaged"], medians["intact"], medians["ratio"]
    blocks: list[Block] = [table := lesion_table(medians)]
    if say.varied(damaged["n_runs"]):
        ax = plots.lesion(damaged, intact, palette=evidence.palette, ax=plots.panel(half=False))
        blocks.insert(0, Figure(ax, f"The loss before and after damage. {table.note}", "lesions"))
    sentence = f"In the median run, a lesion multiplies the loss by {say.spread(ratio)}."
    return Part("Lesions", blocks, [sentence] if ratio["estimate"].count() else [])
