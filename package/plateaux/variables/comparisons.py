"""Which condition is faster, and which learns more often."""

from plateaux.variables.declaration import Role, declare

VARIABLES = declare(
    Role.STATISTIC,
    verdict=(
        "verdict",
        "Against the baseline: faster, slower, more_often, less_often, not_comparable or open.",
    ),
    assumption=("assumption", "What the speed-up assumes, beyond independent seeds."),
    speedup=("speed-up", "How many times sooner than the baseline runs learn."),
    fraction_difference=(
        "difference in share learned",
        "The share of runs that learn by a common horizon, less the baseline's.",
    ),
    fraction_of_level=("share learned", "The share that has learned by the common horizon."),
    fraction_of_baseline=("baseline's share learned", "The same share of the baseline's runs."),
    common_horizon=("common horizon (steps)", "The last time for which both sides are known."),
    probability_faster=(
        "probability faster",
        "The chance that a run learns before a baseline run; ties count half.",
    ),
    p_value=("p-value", "Of the hypothesis that the conditions do not differ."),
    speed_p_value=("p-value of the speed-up", "Of the hypothesis that the speed-up is 1."),
    fraction_p_value=("p-value of the shares", "Of the hypothesis that equal shares learn."),
    adjusted_p_value=("adjusted p-value", "Allows for testing each level."),
    overall_p_value=("overall p-value", "Of the hypothesis that no two levels differ."),
    heterogeneity_p_value=(
        "p-value of one speed-up",
        "Of the hypothesis that the speed-up is the same in every cell.",
    ),
    contender=("contender", "Whether the level could be the fastest."),
    ends_worse=("ends worse", "Whether the level ends materially worse than the best."),
    mean_rank=("mean rank", "The share of all runs that learn before a run of the level."),
    seeds_needed=("seeds needed", "The seeds that the wanted precision or power takes."),
    n_pairs=("pairs", "The number of labelled seeds that the baseline has too."),
    n_cells=("cells", "The number of cells that the common speed-up rests on."),
)
