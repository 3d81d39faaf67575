"""The problems that `simulate_problem` runs: the field's standard ones, and your own.

- `SoftCommittee` and `SingleIndex`: a teacher network, from normal inputs.
- `DeepLinear`: a linear map, mode by mode.
- `SparseParity` and `ModularAddition`: the class of bits, or of two numbers.
- `TentMap`, `LogisticMap` and `HenonMap`: a map, from its orbit or from noise.
- `Arrays`, `Series` and `Sampler`: your table, your series, or what your NumPy function draws.

A list in place of a field's value sweeps it.
A subclass of `Problem`, with fields made by `setting`, is a problem whose settings can be swept.
"""

from plateaux.simulation.problems import *  # noqa: F403
from plateaux.simulation.problems import __all__ as __all__
