"""Estimates and counts over seeds."""

from plateaux.variables.declaration import Role, declare
from plateaux.variables.events import STATUSES

_ESTIMATES = declare(
    Role.STATISTIC,
    estimate=("estimate", "A statistic over seeds."),
    reliable=("reliable", "Whether the interval holds even if the values are skewed."),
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
    fitted_time=("fitted time (steps)", "The median time on the fitted power law."),
)

_COUNTS = declare(
    Role.STATISTIC,
    n_runs=("runs", "The number of runs, apart from missing ones."),
    n_used=("runs used", "The number of runs that the estimates rest on."),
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

VARIABLES = _ESTIMATES | _COUNTS | _BY_STATUS
