"""The settings, axes and records of runs."""

from plateaux.variables.declaration import Role, declare

_SETTINGS = declare(
    Role.SETTING,
    seed=("seed", "Names a run's initial weights and input."),
    r=("tent slope r", "The slope of the tent map r·min(x, 1−x)."),
    input_type=("input type", "Which values the network sees, and in what order."),
    hidden_size=("hidden size", "Units in each hidden layer."),
    hidden_layers=("hidden layers", "The number of hidden layers."),
    learning_rate=("learning rate", "The factor ε in δw = −ε·∂E/∂w."),
    init_scale=("initial scale", "Initial weights are uniform within ± this."),
    bias=("bias", "One bias for each layer (shared) or for each unit."),
    activation=("activation", "The units' transfer function."),
    output_activation=("output activation", "The output units' transfer function."),
    update=("update", "One update an epoch (batch), or one a pattern."),
    momentum=("momentum", "The share of the last update that is added to the next."),
    weight_decay=("weight decay", "The factor λ of the penalty ½·λ·|w|² an example."),
    stop_below=("stopping criterion", "A run ends once its loss is below this."),
    embedding=("embedding", "How many past values predict the next."),
    scale=("scaling", "Whether a series is mapped onto [0, 1] (unit) or not (none)."),
    steps=("steps", "The most updates in a run; epochs for patterns."),
    record_every=("record interval", "The steps that each record covers."),
    record=("recorded variables", "What is kept over time."),
    weights_every=("weights interval", "The steps between recorded weights."),
    cosine_window=("cosine window", "The steps of drift around a direction cosine."),
    condition=("condition", "One combination of the logged settings."),
    fraction=("share of connections removed", "The size of a random lesion."),
)

_CLOCKS = declare(
    Role.CLOCK,
    lag=("steps since the critical time", "Time less the run's own critical time."),
    time=("step", "Updates so far (epochs for patterns); a record ends at its time."),
    weights_time=("step", "The times of weights that are kept more sparsely."),
)

_LABELS = declare(
    Role.LABEL,
    step=("logged step", "A value's exact step, where time is a coarser, shared axis.", ("time",)),
    run=("run", "A run's name in the logs, where seeds were renumbered."),
)

_AXES = declare(
    Role.AXIS,
    window=("window T (steps)", "The number of steps that a coherence covers."),
    weight_group=("weight group", "The weights that a coherence is taken over."),
    parameter=("parameter", "Layer by layer: the matrix W[unit, input], then biases."),
    other_parameter=("parameter", "The second axis of a matrix over parameters."),
    mode=("mode", "The rank of an eigenvalue, from the lowest."),
    cosine=("direction cosine α", "The centre of a histogram bin on [−1, 1]."),
    component=("principal component", "Directions in order of falling variance."),
    x=("input x", "A value given to the network."),
    sample=("sample", "The position of a value in a series."),
    pattern=("pattern", "A row of the training table."),
    input_unit=("input unit", "A column of the inputs."),
    output_unit=("output unit", "A column of the targets."),
    lesion=("lesion", "One instance of damage."),
    transition=("transition", "The rank of a transition in its run, from 1."),
    threshold=("threshold", "The level whose crossing counts as learning."),
    relative_tolerance=(
        "relative tolerance",
        "Negative means below −this × the largest eigenvalue.",
    ),
    ci_bound=("interval bound", "The lower or upper end of a confidence interval."),
)

_RUN_FACTS = declare(
    Role.RUN_FACT,
    last_time=("last step", "How long the run was watched; NaN if it is missing."),
    diverged_at=("step of divergence", "The first record that is not finite, or NaN."),
    chance_loss=("chance loss", "The loss of always predicting the mean target."),
    first_loss=("first loss", "The first record, which shows if the loss was rescaled."),
)

_GIVEN = declare(
    Role.GIVEN,
    series=("series", "The series that was learned, before scaling.", ("sample",)),
    pattern_inputs=(
        "pattern inputs",
        "The inputs of the training table.",
        ("pattern", "input_unit"),
    ),
    pattern_targets=(
        "pattern targets",
        "The targets of the training table.",
        ("pattern", "output_unit"),
    ),
    initial_weights=("initial weights", "The weights given to start from.", ("parameter",)),
)

_MEASURES = declare(
    Role.MEASURE,
    loss=("loss", "The mean of ½·error² over the examples of a record.", ("time",)),
    step_size=("step size ⟨|δw|⟩", "The mean length of a record's updates.", ("time",)),
    displacement=("displacement |⟨δw⟩|", "Net movement a step, over a window.", ("time", "window")),
    coherence=("coherence", "Net displacement over path length in a window.", ("time", "window")),
    direction_cosine=(
        "direction cosine",
        "The cosine between a step and the drift around it; counts, if binned.",
        ("time", "cosine"),
    ),
    input=("input", "The last input of a record.", ("time",)),
    weights=("weights", "The weights after the last update of a record.", ("time", "parameter")),
    final_weights=("final weights", "The weights when the run ended.", ("parameter",)),
    final_loss=("final loss", "The mean of ½·error² at the final weights."),
    converged=("converged", "Whether the run met its stopping criterion."),
    stop_time=("stopping time (steps)", "When the run ended, converged or not."),
)

VARIABLES = _SETTINGS | _CLOCKS | _LABELS | _AXES | _RUN_FACTS | _GIVEN | _MEASURES
