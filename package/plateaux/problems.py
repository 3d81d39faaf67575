"""The problems that `simulate_problem` runs: the field's standard ones, and your own.

The network learns:

- `SoftCommittee`, `SingleIndex`: a teacher network, from normal inputs.
- `DeepLinear`: a linear map, mode by mode.
- `SparseParity`, `ModularAddition`: the class of bits, or of two numbers.
- `TentMap`, `LogisticMap`, `HenonMap`: a map, from its orbit or from noise.
- `Arrays`, `Series`: your examples, or the next value of your series.
- `Sampler`: fresh examples that your NumPy function draws.

A subclass of `Problem`, with fields made by `setting`, is a problem whose settings can be swept.
"""

from plateaux.simulation.problems import *  # noqa: F403
from plateaux.simulation.problems import __all__ as __all__
