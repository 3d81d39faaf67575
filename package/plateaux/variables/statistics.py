"""Estimates and counts over seeds."""

from plateaux.variables.declaration import Role, declare
from plateaux.variables.events import STATUSES

_ESTIMATES = declare(
    Role.STATISTIC,
    estimate=("estimate", "A statistic over seeds."),
    reliable=("reliable", "Whether the values are many and even enough for the level wanted."),
    median_time=("median time (steps)", "When half of the runs have learned."),
    lower_quartile_time=("lower quartile (steps)", "When a quarter have learned."),
    upper_quartile_time=("upper quartile (steps)", "When three quarters have learned."),
    fraction_learned=("fraction learned", "The share of runs that have learned."),
    restricted_mean_time=(
        "restricted mean time (steps)",
        "The mean of the time or the horizon, whichever is less.",
    ),
    horizon=("horizon (steps)", "The time up to which the runs are followed."),
    exponent=("exponent", "The power of the setting that time follows."),
    fitted_time=("fitted time (steps)", "The median time that the fit gives."),
    coefficient=(
        "coefficient",
        "The change in the natural logarithm of time for a unit of a term.",
    ),
    lack_of_fit_p_value=("p-value for lack of fit", "Of the hypothesis that the model is right."),
    form=("form", "How time depends on a setting: as a power, a logarithm, with an optimum, ..."),
    spread=("spread of log time", "The standard deviation of log time around the fit."),
    concordance=(
        "concordance",
        "The chance that, of two waiting runs, the one with the higher value learns first.",
    ),
    foretold_from=(
        "foretold from (steps)",
        "The first time at which a measure foretells learning.",
    ),
    lead_time=("lead (steps)", "The median time from then until the waiting runs learn."),
)

_COUNTS = declare(
    Role.STATISTIC,
    n_runs=("runs", "The number of runs, apart from missing ones."),
    n_used=("runs used", "The number of runs that the estimates rest on."),
    n_never=(
        "runs that never learn",
        "Diverged runs, and those taken to be stuck. They count in no test of speed.",
    ),
    n_waiting=("waiting runs", "The number of runs that have not yet learned."),
)

_AXES = declare(
    Role.AXIS,
    term=("term", "A column of the model, named as in its formula."),
    measure=("measure", "The name of a logged curve."),
)

_DELAYS = declare(
    Role.EVENT,
    start_resolution=(
        "resolution of the start (steps)",
        "The gap to the record before the first event of a delay, which may be that much longer.",
    ),
)

_BY_STATUS = declare(
    Role.STATISTIC,
    **{
        f"n_{status}": (
            f"{status.replace('_', '-')} runs",
            f"The number of runs with the status {status}.",
        )
        for status in STATUSES
    },
)

VARIABLES = _ESTIMATES | _AXES | _DELAYS | _COUNTS | _BY_STATUS
