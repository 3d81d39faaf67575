"""What is measured of trained networks, and the statistics of their curvature."""

from plateaux.variables.declaration import Role, declare

_AXES = declare(
    Role.AXIS,
    coherence_window=("window T (steps)", "`window`, where a condition has that name."),
    hessian_mode=("mode", "`mode`, where a condition has that name."),
)

_MEASURES = declare(
    Role.MEASURE,
    learned_map=("network output", "The function that a network computes.", ("x",)),
    target=("target", "What the network should give.", ("x",)),
    position=("position", "The weights along their principal components.", ("time", "component")),
    explained_variance=(
        "explained variance",
        "A component's share of the variance.",
        ("component",),
    ),
    weight_norm=("weight norm |w|", "The length of the vector of all parameters.", ("time",)),
    intact_loss=("loss before the lesion", "The mean of ½·error² without damage."),
    lesion_loss=("loss after the lesion", "The mean of ½·error² after damage.", ("lesion",)),
)

_HESSIANS = declare(
    Role.MEASURE,
    hessian=(
        "Hessian",
        "Second derivatives of the mean loss, weight decay included.",
        ("parameter", "other_parameter"),
    ),
    gauss_newton=(
        "Gauss–Newton part",
        "The Hessian at zero error, with weight decay.",
        ("parameter", "other_parameter"),
    ),
    residual=(
        "residual part",
        "The part of the Hessian that scales with the error.",
        ("parameter", "other_parameter"),
    ),
    hessian_diagonal=("Hessian diagonal", "The curvature along each parameter.", ("parameter",)),
    hessian_eigenvalues=("Hessian eigenvalue", "The spectrum, ascending.", ("mode",)),
    min_diagonal=("lowest diagonal entry", "The paper's test fails if it is negative."),
    min_eigenvalue=("lowest eigenvalue", "Negative at a point that is no minimum."),
    max_eigenvalue=("highest eigenvalue", "The sharpest curvature."),
    gradient_norm=("gradient norm", "The length of the mean loss's gradient."),
    newton_distance=(
        "Newton step ÷ weights",
        "The distance from a stationary point, |H⁻¹g| / |w|; without a spectrum, a lower bound.",
    ),
    eigenvalue_uncertainty=(
        "uncertainty of the lowest eigenvalue",
        "How far it may be off; within that of 0 it is not negative.",
    ),
    n_parameters=("parameters", "The number of weights and biases."),
    n_data=("data values", "The number of target values that the loss is taken over."),
)

_STATISTICS = declare(
    Role.STATISTIC,
    convergence_rate=("share converged", "The share of runs that met their criterion."),
    negative_diagonal_rate=(
        "share with a negative diagonal entry",
        "Among converged runs: the paper's test.",
    ),
    negative_eigenvalue_rate=(
        "share with a negative eigenvalue",
        "Among converged runs: those at no minimum.",
    ),
    nonstationary_rate=(
        "share not stationary",
        "Among converged runs: those with a Newton step that is too long.",
    ),
    minimum_rate=(
        "share that passes both tests",
        "Among converged runs: stationary, and with no negative eigenvalue.",
    ),
    missed_rate=(
        "share missed by the diagonal",
        "Among runs with a negative eigenvalue: no negative entry.",
    ),
    relative_min_eigenvalue=(
        "lowest over highest eigenvalue",
        "The quotient that the tolerance applies to.",
    ),
    n_negative=("negative directions", "The number of negative eigenvalues."),
    n_flat=("flat directions", "The number of eigenvalues within the tolerance of 0."),
    condition_number=(
        "condition number",
        "The largest magnitude of an eigenvalue over the smallest not flat.",
    ),
    n_whole=("whole spectra", "The number of runs used whose eigenvalues are all known."),
    data_per_parameter=("data per parameter", "Target values over weights and biases."),
)

OF_A_HESSIAN = tuple(_HESSIANS)
VARIABLES = _AXES | _MEASURES | _HESSIANS | _STATISTICS
