"""Write the logs in examples/logs: a small network learns addition modulo 23.

This is an ordinary PyTorch loop that knows nothing of plateaux. The logs are committed, since
another processor or release of PyTorch gives slightly different numbers.
"""

from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import cross_entropy, one_hot

MODULUS, TRAINING_PAIRS, STEPS, LOG_EVERY = 23, 370, 1500, 10

pairs = torch.cartesian_prod(torch.arange(MODULUS), torch.arange(MODULUS))
x, y = one_hot(pairs).flatten(1).float(), pairs.sum(1) % MODULUS


def train(weight_decay: float, seed: int) -> str:
    """Return the log of one run, as CSV."""
    torch.manual_seed(seed)
    seen, unseen = torch.randperm(len(x)).split([TRAINING_PAIRS, len(x) - TRAINING_PAIRS])
    model = nn.Sequential(nn.Linear(2 * MODULUS, 128), nn.GELU(), nn.Linear(128, MODULUS))
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, (0.9, 0.98), weight_decay=weight_decay)
    log = "step,train_loss,train_acc,test_acc\n"
    for step in range(STEPS + 1):
        loss = cross_entropy(model(x[seen]), y[seen])
        if step % LOG_EVERY == 0:
            right = (model(x).argmax(1) == y).float()
            log += f"{step},{loss:.3g},{right[seen].mean():.3f},{right[unseen].mean():.3f}\n"
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return log


if __name__ == "__main__":
    for weight_decay in (0, 0.5, 1):
        folder = Path(__file__).parent / "logs" / f"weight_decay={weight_decay}"
        folder.mkdir(parents=True, exist_ok=True)
        for seed in range(8):
            (folder / f"seed{seed}.csv").write_text(train(weight_decay, seed))
