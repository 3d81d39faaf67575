"""Everything that the page is made from: the runs, what was measured on them, and the claims."""

from collections.abc import Iterable
from dataclasses import replace

import xarray as xr

from plateaux.analysis.events.times import as_times
from plateaux.analysis.events.transitions import critical_time
from plateaux.simulation.inspection.hessian import hessian
from plateaux.simulation.inspection.lesions import lesion
from plateaux.studies import design, hessian_claims, order_claims, transition_claims
from plateaux.studies.ensemble import Ensemble
from plateaux.studies.verdicts import Claim, Variation

_LAGS = [-16_000, -8000, -4000, -2000, -1000, -500, 0, 500, 1000, 2000, 4000]
_ONLY_TIMED = ("order", *design.RATES)  # They are the largest, so they are not kept.
_NOT_TIMED = ("inputs", "dense_records", "xor_further", "xor_minima")


class Evidence:
    """The analysis of the runs of `design.simulations`, as `design.run_all` yields them."""

    def __init__(self, simulations: Iterable[tuple[str, xr.Dataset]]) -> None:
        self.times: dict[str, xr.Dataset] = {}
        self.runs: dict[str, xr.Dataset] = {}
        for name, runs in simulations:
            if name not in _NOT_TIMED:
                self.times[name] = as_times(runs) if name == "xor" else critical_time(runs["loss"])
            if name == "random_input":  # It is large, and serves nothing else.
                ensemble = Ensemble(runs, self.times[name])
                self.random_input = transition_claims.first_seven(
                    ensemble, ensemble.maps(), ensemble
                )
            elif name not in _ONLY_TIMED:
                self.runs[name] = runs

        self.plateau, self.geometry, self.cosines = map(
            self._ensemble, ("plateau", "geometry", "cosines")
        )
        self.maps = self.plateau.maps()
        self.dimensions = self.geometry.dimensions(_LAGS)
        self.inputs = self.runs["inputs"]["input"]
        self.order = self.times["order"]
        by_rate = [self.times[name] for name in design.RATES]
        self.rates = xr.concat(by_rate, "learning_rate", coords="all")
        self.xor = self.runs["xor"].sel(init_scale=design.SCALE)
        self.curvature_by_scale = hessian(self.runs["xor"])
        self.curvature = self.curvature_by_scale.sel(init_scale=design.SCALE)

        self.first_paper = self._first_paper()
        self.second_paper = _second_paper(self.curvature)
        self.our_questions = self._our_questions()
        self.variations = [self._by_records(), self._by_r(), self._by_scale()]

    def _ensemble(self, name: str) -> Ensemble:
        return Ensemble(self.runs[name], self.times[name])

    def _first_paper(self) -> list[Claim]:
        steepest = self.order.isel(r=-1)
        return [
            *transition_claims.first_seven(self.plateau, self.maps, self.geometry),
            transition_claims.motion_gains_dimensions(self.dimensions),
            order_claims.inputs_agree(self.inputs),
            order_claims.tent_is_faster(steepest),
            order_claims.order_is_the_cause(steepest),
            order_claims.cosines_differ(self.cosines),
            transition_claims.holds_for_random_input(self.random_input),
            order_claims.order_effect_vanishes(self.rates),
            transition_claims.holds_in_subspaces(self._ensemble("layers")),
            transition_claims.averaging_smooths(self.geometry),
        ]

    def _our_questions(self) -> list[Claim]:
        stopped_loss = self.xor["final_loss"].isel(hidden_size=0, drop=True)
        gain = stopped_loss / self.runs["xor_further"]["final_loss"]

        largest, rested = self.xor.isel(hidden_size=-1), self.runs["xor_minima"]
        stopped = hessian_claims.loss_without_a_unit(lesion(largest)).where(largest["converged"])
        minima = hessian_claims.loss_without_a_unit(lesion(rested))
        minima = minima.where(hessian_claims.at_a_minimum(hessian(rested)))
        return [
            hessian_claims.diagonal_finds_them(self.curvature),
            hessian_claims.passing_shows_a_minimum(self.curvature, gain),
            hessian_claims.lesions_differ(stopped, minima),
        ]

    def _by_records(self) -> Variation:
        dense = self.runs["dense_records"]
        times = self.geometry.times.sel(seed=dense["seed"])
        claims = {}
        for interval in design.RECORD_INTERVALS:
            ensemble = Ensemble(dense.sel(time=dense["time"] % interval == 0), times)
            claims[f"every {interval} steps"] = [
                transition_claims.peak_ignores_window(ensemble, windows)
                for windows in (design.DECADE, design.TWO_DECADES)
            ]
        note = (
            "The paper names neither the range nor the records. The more often a short window is "
            "looked at, the higher its highest noise. The claim is counted for the tenfold range "
            f"and records every {design.WINDOW} steps. These are {dense.sizes['seed']:,} seeds."
        )
        return Variation("the range of T and the records", claims, note)

    def _by_r(self) -> Variation:
        claims = {
            f"r = {float(ensemble.runs['r']):g}": [transition_claims.averaging_smooths(ensemble)]
            for ensemble in (self.geometry, self.plateau)
        }
        return Variation(
            "r", claims, "The paper names no r here. The claim is counted at the first."
        )

    def _by_scale(self) -> Variation:
        claims = {}
        for scale in design.SCALES:
            curvature = self.curvature_by_scale.sel(init_scale=scale)
            ours = replace(hessian_claims.diagonal_finds_them(curvature), case="our own question")
            claims[f"within ±{scale:g}"] = [*_second_paper(curvature), ours]
        note = f"The paper gives no scale. The claims are counted at ±{design.SCALE:g}."
        return Variation("the initial weights", claims, note)


def _second_paper(curvature: xr.Dataset) -> list[Claim]:
    rules = (
        hessian_claims.all_converge,
        hessian_claims.smallest_passes,
        hessian_claims.failures_rise,
        hessian_claims.criterion_is_no_minimum,
    )
    return [rule(curvature) for rule in rules]
