"""Measure users' own PyTorch and JAX models. Neither framework is imported unless it is in use.

Read in this order:

1. `parameters`: find the named arrays in a module, a pytree or a training state.
2. `frameworks`: the few array operations that differ between NumPy, PyTorch and JAX.
3. `recorder`: `Recorder`, which follows a training loop.
4. `hessian`: `model_hessian`, the curvature of a loss at one point.
"""
