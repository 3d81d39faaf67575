"""The problems that `simulate_problem` runs: the field's standard ones, and your own.

| Problem | The network learns |
|---|---|
| `SoftCommittee`, `SingleIndex` | A teacher network, from normal inputs |
| `DeepLinear` | A linear map, mode by mode |
| `SparseParity`, `ModularAddition` | The class of bits, or of two numbers |
| `TentMap`, `LogisticMap`, `HenonMap` | A map, from its orbit or from noise |
| `Arrays(inputs, targets)`, `Series(values)` | Your examples, or the next value of your series |
| `Sampler(function)` | Fresh examples that your NumPy function draws |

A subclass of `Problem`, with fields made by `setting`, is a problem whose settings can be swept.
"""

from plateaux.simulation.problems import *  # noqa: F403
from plateaux.simulation.problems import __all__ as __all__
