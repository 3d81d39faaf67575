import copy
import random
import weakref

import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux.models import hessian as module
from plateaux.models.hessian import model_hessian

torch = pytest.importorskip("torch")
nn = torch.nn

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(24, 4)).astype("float32"), RNG.normal(size=(24, 2)).astype("float32")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def loss_of(model, rows=slice(None)):
    dtype = next(model.parameters()).dtype
    x, y = (torch.tensor(array[rows], dtype=dtype) for array in (X, Y))
    return lambda: (model(x) - y).square().mean()


def dense_twin(model):
    """Return the Hessian, the gradient and the weights in double precision, sorted by name."""
    model = copy.deepcopy(model).double()
    named = dict(sorted(model.named_parameters()))

    def loss(vector):
        parts = vector.split([tensor.numel() for tensor in named.values()])
        weights = {name: part.view_as(named[name]) for name, part in zip(named, parts, strict=True)}
        y = torch.func.functional_call(model, weights, torch.tensor(X).double())
        return (y - torch.tensor(Y)).square().mean()

    point = nn.utils.parameters_to_vector(named.values()).detach()
    autodiff = torch.autograd.functional
    return [
        one.numpy()
        for one in (autodiff.hessian(loss, point), autodiff.jacobian(loss, point), point)
    ]


def mlp(width=8):
    return nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, 2))


def ends(result):
    return [result["min_eigenvalue"].item(), result["max_eigenvalue"].item()]


def test_a_small_model_gives_its_dense_hessian():
    model = mlp().double()
    hessian, gradient, weights = dense_twin(model)
    result = model_hessian(loss_of(model), model, matrix=True)
    values, vectors = np.linalg.eigh(hessian)
    step = vectors.T @ gradient / np.hypot(values, 2**-26 * values[-1])
    expected = {
        "hessian": hessian,
        "hessian_eigenvalues": values,
        "hessian_diagonal": hessian.diagonal(),
        "min_diagonal": hessian.diagonal().min(),
        "gradient_norm": np.linalg.norm(gradient),
        "newton_distance": np.linalg.norm(step) / np.linalg.norm(weights),
        "n_parameters": 58,
    }
    for name, value in expected.items():
        np.testing.assert_allclose(result[name], value, atol=1e-12, err_msg=name)
    assert result["parameter"][0] == "0.bias[000]"


@pytest.mark.parametrize("room", [0, 12, 1000])
@pytest.mark.parametrize("tolerance", [1e-2, 1e-4])
def test_lanczos_finds_both_ends_repeatably_and_bounds_the_step(tolerance, room, monkeypatch):
    model = mlp(30)
    monkeypatch.setattr(module, "_BASIS_ENTRIES", room * 212)
    hessian, gradient, weights = dense_twin(model)
    result, again = (
        model_hessian(loss_of(model), model, exact=False, tolerance=tolerance) for _ in range(2)
    )
    values, vectors = np.linalg.eigh(hessian)
    np.testing.assert_allclose(ends(result), values[[0, -1]], rtol=tolerance)
    assert abs(result["min_eigenvalue"] - values[0]) <= result["eigenvalue_uncertainty"]
    assert result.identical(again) and "hessian_eigenvalues" not in result
    step = np.linalg.norm(vectors.T @ gradient / np.hypot(values, 3.5e-4 * values[-1]))
    least = np.linalg.norm(gradient) / values[-1]
    assert least < result["newton_distance"] * np.linalg.norm(weights) < step


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("curvatures", [[-5, 1, 2], [-3, -2, -2], [4, 4, 4]])
def test_a_quadratic_has_its_closed_form_in_any_units(curvatures, exact):
    centre, offset = torch.tensor([10.0, 0, 0]), torch.tensor([0, 3.0, 4.0])
    for scale in (1e-12, 1e9):
        w = (centre + offset).double().requires_grad_()
        factors = scale * torch.tensor(curvatures, dtype=float)
        result = model_hessian(lambda: factors @ (w - centre) ** 2 / 2, w, exact=exact)  # noqa: B023
        np.testing.assert_allclose(ends(result), [factors.min(), factors.max()])
        assert result["newton_distance"] == pytest.approx(5 / 125**0.5)


@pytest.mark.parametrize("exact", [False, True])
def test_flat_directions_in_single_precision_do_not_spoil_a_minimum(exact):
    x = torch.randn(6, 40)
    w = torch.linalg.lstsq(x.double(), torch.ones(6, 1).double()).solution.float().requires_grad_()
    result = model_hessian(lambda: (x @ w - 1).square().mean(), w, exact=exact)
    assert plx.hessian_statistics(result)["minimum_rate"] == 1


@pytest.mark.parametrize("exact", [False, True])
def test_a_saddle_with_no_gradient_and_a_linear_loss_are_no_minima(exact):
    w = torch.zeros(2, requires_grad=True)
    results = [model_hessian(loss, w, exact=exact) for loss in (w.prod, w.sum)]
    np.testing.assert_allclose([ends(one) for one in results], [[-1, 1], [0, 0]], atol=1e-6)
    statistics = plx.hessian_statistics(results)
    rates = [
        statistics[f"{name}_rate"] for name in ("negative_eigenvalue", "nonstationary", "minimum")
    ]
    assert rates == [0.5, 0.5, 0]


@pytest.mark.parametrize("options", [{}, {"exact": False}, {"exact": False, "keep_graph": True}])
def test_batches_stand_for_their_weighted_mean(options):
    model = mlp().double()
    batches = (loss_of(model, rows) for rows in (slice(20), slice(20, None)))
    found = model_hessian(batches, model, batch_sizes=[20, 4], **options)
    xr.testing.assert_allclose(found, model_hessian(loss_of(model), model, **options), atol=1e-9)


@pytest.mark.parametrize("keep_graph", [False, True])
def test_the_model_its_gradients_and_the_random_state_stay_as_they_were(keep_graph):
    layers = [nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Dropout(0.3), nn.Tanh()]
    model = nn.Sequential(*layers, nn.utils.spectral_norm(nn.Linear(3, 2)))

    def loss():
        return loss_of(model)() * (1 + random.random())

    loss().backward()
    pending = loss()

    def state():
        gradients = [tensor.grad for tensor in model.parameters()]
        tensors = [*model.state_dict().values(), *gradients, torch.get_rng_state()]
        return [tensor.tolist() for tensor in tensors], random.getstate(), model.training

    before = state()
    with torch.no_grad():
        found = model_hessian(loss, model.parameters(), exact=False, keep_graph=keep_graph)
    assert state() == before
    np.testing.assert_allclose(ends(found), ends(model_hessian(loss, model)), rtol=1e-3)
    pending.backward()


def test_attention_a_compiled_model_and_frozen_or_unused_parameters_work():
    layer = nn.TransformerEncoderLayer(4, 2, 4, dropout=0, batch_first=True).eval()
    model = nn.Sequential(nn.Unflatten(0, (4, 6)), layer, nn.Flatten(0, 1), nn.Linear(4, 2))
    model[3].requires_grad_(False)
    weights = [torch.compile(model, backend="eager"), nn.Parameter(torch.ones(3))]
    with torch.inference_mode():
        result = model_hessian(lambda: loss_of(weights[0])(), weights)
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        hessian = dense_twin(model)[0][:-10, :-10]
    assert result["n_parameters"] == len(hessian) + 3
    np.testing.assert_allclose(ends(result), np.linalg.eigvalsh(hessian)[[0, -1]], rtol=1e-4)


@pytest.mark.parametrize("exact", [False, True])
def test_a_diverged_model_gives_nan(exact):
    model = mlp()
    nn.init.constant_(model[0].bias, np.nan)
    result = model_hessian(loss_of(model), model, exact=exact)
    assert np.isnan([*ends(result), result["newton_distance"]]).all()


def test_a_weight_norm_has_its_true_second_derivative():
    model = nn.utils.parametrizations.weight_norm(nn.Linear(4, 2).double())
    bias, length, direction = model.parameters()

    def plain():
        weight = length * direction / direction.norm(dim=1, keepdim=True)
        return (torch.tensor(X).double() @ weight.T + bias - torch.tensor(Y)).square().mean()

    found, expected = (model_hessian(loss, model, matrix=True) for loss in (loss_of(model), plain))
    xr.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_loss_that_changes_from_call_to_call_is_refused():
    model, generator = mlp(), torch.Generator()
    batches = [lambda: model(torch.randn(2, 4, generator=generator)).square().mean()] * 2
    with pytest.raises(ValueError, match="same data at every call"):
        model_hessian(batches, model, exact=False)


def test_running_out_of_products_is_said():
    model = mlp()
    with pytest.warns(UserWarning, match="After 3 products"):
        model_hessian(loss_of(model), model, exact=False, max_products=3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: model_hessian(loss_of(m)(), m), "must be a function"),
        (lambda m: model_hessian(lambda: loss_of(m)().item(), m), r"without \.item"),
        (lambda m: model_hessian(lambda: m(torch.ones(4)), m), r"shape \(2,\)"),
        (lambda m: model_hessian(loss_of(m), mlp()), "does not depend"),
        (lambda m: model_hessian(loss_of(m), m.state_dict()), "not its state_dict"),
        (lambda m: model_hessian([loss_of(m)], m, batch_sizes=[1, 2]), "one for each loss"),
        (lambda m: model_hessian(loss_of(m), m, tolerance=0), "between 0 and 1"),
        (lambda m: model_hessian(loss_of(big := mlp(2000)), big, exact=True), "stop at 10,000"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(mlp())


def test_autocast_is_off_around_and_inside_the_loss_and_then_as_it_was():
    model = mlp()
    expected = model_hessian(loss_of(model), model, exact=False)
    mixed = torch.autocast("cpu", torch.bfloat16)(loss_of(model))
    with torch.autocast("cpu", torch.bfloat16):
        assert model_hessian(mixed, model, exact=False).identical(expected)
        assert torch.is_autocast_enabled("cpu")
    assert not torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize("exact", [False, True])
def test_rounding_in_half_precision_makes_no_saddle_of_a_convex_loss(exact):
    x, w = torch.randn(5, 200).bfloat16(), torch.zeros(200, requires_grad=True)
    with pytest.warns(UserWarning, match="half precision"):
        result = model_hessian(lambda: (x @ w.bfloat16()).float().logsumexp(0), w, exact=exact)
    assert plx.hessian_statistics(result)["negative_eigenvalue_rate"] == 0


def test_half_precision_still_finds_a_small_end_beside_a_large_one():
    curvatures = torch.cat([torch.tensor([-0.3, 15]), 0.05 * torch.randn(3000)]).bfloat16()
    w = torch.zeros(3002, dtype=torch.bfloat16, requires_grad=True)
    with pytest.warns(UserWarning, match="half precision"):
        result = model_hessian(lambda: (curvatures * w * w).sum() / 2, w)
    np.testing.assert_allclose(ends(result), [-0.3, 15], rtol=0.02)


def minimised(model, loss):
    options = {"tolerance_grad": 0, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=300, **options)

    def closure():
        optimizer.zero_grad()
        (value := loss()).backward()
        return value

    optimizer.step(closure)
    return model


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("exact", [False, True])
def test_a_converged_model_is_a_minimum(dtype, exact):
    model = nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 2)).to(dtype)

    def loss():
        return loss_of(model)() + 0.01 * sum(one.square().sum() for one in model.parameters())

    result = model_hessian(loss, minimised(model, loss), exact=exact)
    dense = np.linalg.eigvalsh(dense_twin(model)[0]) + 0.02
    np.testing.assert_allclose(ends(result), dense[[0, -1]], rtol=2e-3)
    assert plx.hessian_statistics(result)["minimum_rate"] == 1


def custom_product(finish):
    """Return ``x @ w`` as a custom operation, whose gradient goes through `finish`."""

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, x, w):
            context.save_for_backward(x)
            return x @ w

        @staticmethod
        def backward(context, slope):
            return None, finish(context.saved_tensors[0].T @ slope)

    return Product.apply


def least_squares(product, dtype=torch.float32):
    """Return a loss and the weights of its minimum."""
    x, y = torch.tensor(X, dtype=dtype), torch.tensor(Y[:, 0], dtype=dtype)
    w = torch.tensor(np.linalg.lstsq(X.astype(float), Y[:, 0])[0], dtype=dtype, requires_grad=True)
    return lambda: (product(x, w) - y).square().mean(), w


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("product", [torch.matmul, custom_product(lambda slope: slope)])
def test_a_gradient_that_is_only_rounding_is_not_taken_for_a_cut(product, dtype):
    result = model_hessian(*least_squares(product, dtype), matrix=True)
    np.testing.assert_allclose(result["hessian"], X.T @ X / 12, atol=1e-5)


@pytest.mark.parametrize("keep_graph", [False, True])
@pytest.mark.parametrize("distance", [0, 1])
@pytest.mark.parametrize("cut", [torch.detach, lambda slope: slope.detach().requires_grad_()])
def test_a_kernel_without_a_second_derivative_is_refused(cut, distance, keep_graph):
    loss, w = least_squares(custom_product(cut))
    w.data += distance
    with pytest.raises(ValueError, match=r"no second derivative \(ProductBackward\)"):
        model_hessian(lambda: loss() + 100 * w.sin().sum(), w, keep_graph=keep_graph)


def test_a_kernel_that_keeps_only_part_of_the_graph_is_refused():
    loss, w = least_squares(custom_product(lambda slope: (slope + slope.detach()) / 2))
    w.data += 1
    with pytest.raises(ValueError, match="no second derivative"):
        model_hessian(loss, w)


@pytest.mark.parametrize("on_weights", [False, True])
def test_a_hook_that_cuts_the_graph_is_refused(on_weights):
    def product(x, w):
        y = x @ w
        (w if on_weights else y).register_hook(torch.detach)
        return y

    with pytest.raises(ValueError, match="no second derivative"):
        model_hessian(*least_squares(product))


def test_a_custom_operation_may_have_outputs_that_share_a_gradient():
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda context, x: (x.clone(), x.clone()))
        backward = staticmethod(lambda context, first, second: first + second)

    w = torch.ones(2, requires_grad=True)
    assert ends(model_hessian(lambda: torch.add(*Twice.apply(w)).square().sum(), w)) == [8, 8]


def test_one_batch_is_in_memory_at_a_time():
    w, held = torch.ones(3, requires_grad=True), weakref.WeakSet()

    def loss():
        assert not held
        held.add(x := torch.arange(3.0))
        return (x * w).sin().sum()

    result = model_hessian([loss] * 3, w, exact=False)
    np.testing.assert_allclose(ends(result), [-4 * np.sin(2), 0], atol=1e-5)


def test_a_flat_direction_is_damped_by_the_sharpest_curvature_at_the_weights_precision():
    weights = torch.zeros(2, requires_grad=True)
    result = model_hessian(lambda: 2 * weights[0] ** 2 + weights[1], weights)
    epsilon = float(np.finfo("float32").eps)
    assert result["newton_distance"].item() == pytest.approx(1 / (4 * np.sqrt(epsilon)))
    assert result["eigenvalue_uncertainty"].item() == pytest.approx(8 * epsilon * 4)
