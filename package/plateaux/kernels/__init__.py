"""Compiled code on plain arrays. Nothing here knows a label.

Read in this order:

1. How a kernel is made: `tracing` runs a Python function on symbolic values, and `compiler` and
   `with_numba` turn what it computed into cached machine code.
2. How numbers lie in memory: `packing` (vectors), `architecture` (weights) and `state` (a run).
3. The formulas: `functions`, `activations`, `losses` and `optimizers`.
4. One example at a time: `layers` and `network`, which `lane_training` runs on vectors of runs and
   `derivatives` on dual numbers.
5. Many examples at a time: `matrices` and `minibatches`, for `matrix_training` and `scoring`.
6. Examples: `randomness` and `normals`; `processes` and `shuffled_series` for the lane trainer, and
   `generators` for the matrix trainer.
7. Records: `snapshots`.

`formulas`, `lanczos` and `newton` need no compiler. Simulated runs share them with users' models.
"""
