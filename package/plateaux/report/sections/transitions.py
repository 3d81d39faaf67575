"""The panels that show something around each run's own transition, and their captions' words."""

from plateaux.analysis.dynamics import Dynamics
from plateaux.report.sections.evidence import Evidence, Group


class Transitions(Dynamics):
    """The `Dynamics` of a report's `evidence`."""

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence.runs, evidence.overview)
        self.evidence = evidence

    def groups(self, *, single: bool = False) -> list[Group]:
        """Return the panels that have a transition to show, or all if there is none."""
        among = self.times.count("seed") > 0 if self.found else None
        return self.evidence.groups(single=single, among=among)

    @property
    def scope(self) -> str:
        """Say which runs a figure or table rests on."""
        total = self.all_runs.sizes["seed"]
        among = f" among the first {self.seeds:,} of {total:,} seeds" if self.seeds < total else ""
        return f"the runs with a transition{among}" if self.found else f"the runs{among}"

    @property
    def when(self) -> str:
        return "around each run's own critical time" if self.found else "through training"
