"""The settings, axes and records of runs."""

from plateaux.variables.declaration import Role, declare

# A simulation's settings are declared with its parts. These are the labels of the commonest.
_LABELS_OF_SETTINGS = {
    "r": "map parameter r",
    "input_type": "input type",
    "hidden_size": "hidden size",
    "hidden_layers": "hidden layers",
    "learning_rate": "learning rate",
    "init_scale": "initial scale",
    "output_activation": "output activation",
    "weight_decay": "weight decay",
    "stop_below": "stopping criterion",
    "scale": "scaling",
}

_SETTINGS = declare(
    Role.SETTING,
    **{name: (label, "") for name, label in _LABELS_OF_SETTINGS.items()},
    seed=("seed", "Names a run's initial weights and input."),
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
    test_pattern=("test pattern", "A row of the test table."),
    network_layer=("layer", "A matrix of weights with its biases, from 1."),
    hidden_unit=("unit", "A unit of the first hidden layer."),
    other_hidden_unit=("unit", "The second axis of a matrix over units."),
    teacher_unit=("teacher unit", "A hidden unit of the teacher."),
    singular_mode=("mode", "The position of a singular value in the problem's list."),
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
    chance_loss=("chance loss", "The loss of the best constant output."),
    chance_accuracy=("chance accuracy", "The accuracy of always naming the commonest class."),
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
    test_pattern_inputs=("test inputs", "The test table's inputs.", ("test_pattern", "input_unit")),
    test_pattern_targets=("test targets", "Its targets.", ("test_pattern", "output_unit")),
    initial_weights=("initial weights", "The weights given to start from.", ("parameter",)),
)

_MEASURES = declare(
    Role.MEASURE,
    loss=("loss", "The mean loss of a record's examples, or of the training set.", ("time",)),
    test_loss=("test loss", "The mean loss of test examples, at a record's weights.", ("time",)),
    accuracy=("accuracy", "The share of training examples that are classed right.", ("time",)),
    test_accuracy=("test accuracy", "The share of test examples that are right.", ("time",)),
    norm_by_layer=(
        "weight norm",
        "The length of one layer's weights and biases.",
        ("time", "network_layer"),
    ),
    teacher_overlap=(
        "overlap R",
        "A unit's weights times a teacher's.",
        ("time", "hidden_unit", "teacher_unit"),
    ),
    student_overlap=(
        "overlap Q",
        "A unit's weights times another's.",
        ("time", "hidden_unit", "other_hidden_unit"),
    ),
    mode_strength=("mode strength", "How much of a mode is learned.", ("time", "singular_mode")),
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
