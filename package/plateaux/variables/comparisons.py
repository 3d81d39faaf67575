"""Which condition is faster."""

from plateaux.variables.declaration import Role, declare

VARIABLES = declare(
    Role.STATISTIC,
    speedup=("speed-up", "How many times sooner than the baseline runs learn."),
    probability_faster=(
        "probability faster",
        "The chance that a run learns before a baseline run; ties count half.",
    ),
    p_value=("p-value", "Of the hypothesis that the conditions do not differ."),
    adjusted_p_value=("adjusted p-value", "Allows, as by Holm, for testing each level."),
    overall_p_value=("overall p-value", "Of the hypothesis that no two levels differ."),
    seeds_needed=("seeds needed", "The seeds that the wanted precision or power takes."),
    n_pairs=("pairs", "The number of seeds that the baseline has too."),
)
