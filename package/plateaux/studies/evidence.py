"""Everything that the page is made from: the runs, what was measured on them, and the claims."""

from collections.abc import Iterable

import xarray as xr

from plateaux.analysis.events.times import as_times
from plateaux.analysis.events.transitions import critical_time
from plateaux.simulation.hessian import hessian
from plateaux.simulation.lesions import lesion
from plateaux.studies import hessian_claims, order_claims, transition_claims
from plateaux.studies.design import RATES, TWO_DECADES
from plateaux.studies.ensemble import Ensemble


class Evidence:
    """The analysis of the runs of `design.simulations`, as `design.run_all` yields them."""

    def __init__(self, simulations: Iterable[tuple[str, xr.Dataset]]) -> None:
        self.times, runs = {}, {}
        for name, one in simulations:
            self.times[name] = as_times(one) if name == "xor" else critical_time(one["loss"])
            if name not in ("order", *RATES):  # These are only timed, and are the largest.
                runs[name] = one
        self.plateau, self.geometry, self.cosines, layers, uniform = (
            Ensemble(runs[name], self.times[name])
            for name in ("plateau", "geometry", "cosines", "layers", "random_input")
        )
        self.maps = self.plateau.maps()
        self.order = self.times["order"]
        self.rates = xr.concat([self.times[name] for name in RATES], "learning_rate", coords="all")
        self.xor = runs["xor"]
        self.curvature = hessian(self.xor)

        self.random_input = transition_claims.first_seven(uniform, uniform.maps(), uniform)
        steepest = self.order.isel(r=-1)
        seven = transition_claims.first_seven(self.plateau, self.maps, self.geometry)
        self.first_paper = [
            *seven[:5],
            transition_claims.peak_ignores_window(self.geometry, TWO_DECADES),
            *seven[5:],
            order_claims.tent_is_faster(steepest),
            order_claims.order_is_the_cause(steepest),
            order_claims.cosines_differ(self.cosines),
            transition_claims.holds_for_random_input(self.random_input),
            order_claims.order_effect_vanishes(self.rates),
            transition_claims.holds_in_subspaces(layers),
            transition_claims.averaging_smooths(self.geometry),
            transition_claims.averaging_smooths(self.plateau),
        ]
        self.second_paper = [
            hessian_claims.all_converge(self.curvature),
            hessian_claims.smallest_passes(self.curvature),
            hessian_claims.failures_rise(self.curvature),
            hessian_claims.criterion_is_no_minimum(self.curvature),
            hessian_claims.diagonal_finds_them(self.curvature),
            hessian_claims.lesions_differ(
                self.curvature.isel(hidden_size=-1), lesion(self.xor.isel(hidden_size=-1))
            ),
        ]
