"""What a network is taught. Each problem is one module, and `simulate_problem` runs any of them.

`base` has the class `Problem`; `modular` is a short example of one. `maps` holds what the three
maps share, `generated` serves the problems whose examples are drawn in compiled code, and
`catalogue` finds a problem by its name.
"""

from plateaux.simulation.problems.arrays import Arrays
from plateaux.simulation.problems.base import Examples, Problem
from plateaux.simulation.problems.committee import SoftCommittee
from plateaux.simulation.problems.deep_linear import DeepLinear
from plateaux.simulation.problems.henon import HenonMap
from plateaux.simulation.problems.logistic import LogisticMap
from plateaux.simulation.problems.modular import ModularAddition
from plateaux.simulation.problems.parity import SparseParity
from plateaux.simulation.problems.sampler import Sampler
from plateaux.simulation.problems.series import Series
from plateaux.simulation.problems.single_index import SingleIndex
from plateaux.simulation.problems.tent import TentMap
from plateaux.simulation.settings.declaration import setting

__all__ = [
    "Arrays",
    "DeepLinear",
    "Examples",
    "HenonMap",
    "LogisticMap",
    "ModularAddition",
    "Problem",
    "Sampler",
    "Series",
    "SingleIndex",
    "SoftCommittee",
    "SparseParity",
    "TentMap",
    "setting",
]
