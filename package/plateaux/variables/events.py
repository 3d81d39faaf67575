"""When and how each run learned."""

from plateaux.variables.declaration import Role, declare

STATUSES = ("learned", "no_plateau", "censored", "stalled", "diverged", "missing")

_EVENTS = declare(
    Role.EVENT,
    critical_time=(
        "critical time (steps)",
        "When the curve is halfway through its transition; inf if it makes none.",
    ),
    status=("status", f"What became of the run: {', '.join(STATUSES)}."),
    resolution=("resolution (steps)", "The gap to the record before the critical time."),
    level_before=("level before", "The curve's level just before the transition."),
    level_after=("level after", "The curve's level just after the transition."),
    width=("transition width (steps)", "How long the transition takes."),
    transition_width=("transition width (steps)", "`width`, where a condition has that name."),
    peak_level=("peak level", "The height of the peak that is timed."),
    final_level=("final level", "The level at which the curve ends."),
    collapsed=("collapsed", "Whether the run learned, then diverged or ended back on its plateau."),
    relapsed=("relapsed", "Whether the curve went back across the threshold or midpoint."),
)

_PEAKS = declare(
    Role.MEASURE,
    noise_ceiling=(
        "noise ceiling",
        "The coherence that noise passes in one run of twenty.",
        ("window",),
    ),
    peak_coherence=("peak coherence", "The highest coherence after start-up.", ("window",)),
    peak_time=("time of the peak (steps)", "The centre of the most coherent window.", ("window",)),
    plateau_coherence=("plateau coherence", "The usual coherence before the peak.", ("window",)),
)

VARIABLES = _EVENTS | _PEAKS
