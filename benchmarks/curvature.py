"""Both extreme eigenvalues of a PyTorch loss, against curvlinops with SciPy's `eigsh`.

Each network is trained a little first. The work depends on the first vector, so times are means
over three. Errors are the worst of those, against `eigsh` at 1e-5 in double precision.
The peer is given its best settings: no check for determinism, and the faster of two runs for one
end each and one run for both.
"""

import copy
import time
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from curvlinops import HessianLinearOperator
from harness import print_table
from scipy.sparse.linalg import eigsh
from torch import nn

from plateaux.models.hessian import model_hessian

TOLERANCE, TARGET, EXAMPLES, TRAINING_STEPS, STARTS = 1e-3, 3, 512, 100, 3


def networks() -> Iterator[tuple[str, nn.Module, tuple[int, ...]]]:
    """Yield each network with its name and the shape of an input."""
    yield (
        "ReLU, 784-100-10",
        nn.Sequential(nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 10)),
        (784,),
    )
    deep = [nn.Linear(40, 256), nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 10)]
    yield "tanh, 40-256-256-10", nn.Sequential(*deep), (40,)
    layers = [nn.Conv2d(1, 8, 3), nn.GELU(), nn.Conv2d(8, 16, 3), nn.GELU(), nn.Flatten()]
    yield "Convolutional", nn.Sequential(*layers, nn.Linear(256, 10)), (1, 8, 8)


def peer(
    model: nn.Module, x: torch.Tensor, y: torch.Tensor, runs: list[str], tol: float, rng: int
) -> list:
    parameters = list(model.parameters())
    hessian = HessianLinearOperator(
        model, nn.CrossEntropyLoss(), parameters, [(x, y)], check_deterministic=False
    ).to_scipy()
    start = np.random.default_rng(rng).standard_normal(hessian.shape[0])
    options = {"tol": tol, "v0": start, "return_eigenvectors": False}
    found = [eigsh(hessian, 2 // len(runs), which=which, **options) for which in runs]
    return sorted(np.concatenate(found))


def row(name: str, model: nn.Module, shape: tuple[int, ...]) -> list[str]:
    x = torch.randn(EXAMPLES, *shape)
    y = (x.flatten(1) @ torch.randn(x[0].numel(), 10)).argmax(1)

    def loss() -> torch.Tensor:
        return nn.functional.cross_entropy(model(x), y)

    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(TRAINING_STEPS):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    def ours(rng: int) -> list[float]:
        result = model_hessian(loss, model, tolerance=TOLERANCE, rng=rng)
        return [result["min_eigenvalue"].item(), result["max_eigenvalue"].item()]

    contenders = {
        "ours": ours,
        "apart": partial(peer, model, x, y, ["SA", "LA"], TOLERANCE),
        "together": partial(peer, model, x, y, ["BE"], TOLERANCE),
    }
    # These two also warm up.
    truth = peer(copy.deepcopy(model).double(), x.double(), y, ["BE"], 1e-5, 0)
    model_hessian(loss, model, tolerance=0.5)
    times, errors = dict.fromkeys(contenders, 0.0), dict.fromkeys(contenders, 0.0)
    for rng, (one, find) in product(range(STARTS), contenders.items()):
        began = time.perf_counter()
        found = find(rng)
        times[one] += (time.perf_counter() - began) / STARTS
        errors[one] = max(errors[one], *np.abs(np.divide(found, truth) - 1))
    best = min(("apart", "together"), key=times.get)
    return [
        name,
        f"{sum(tensor.numel() for tensor in model.parameters()):,}",
        *(f"{times[one]:.2f}" for one in contenders),
        f"{times[best] / times['ours']:.1f}×",
        f"{TARGET}×",
        *(f"{errors[one]:.0e}" for one in ("ours", best)),
    ]


def main() -> None:
    torch.manual_seed(0)
    header = ["Network", "Parameters", "plateaux (s)", "Peer, two runs (s)", "Peer, one run (s)"]
    header += ["Speed-up", "Target", "Our error", "Its error"]
    print_table(header, (row(*network) for network in networks()))


if __name__ == "__main__":
    main()
