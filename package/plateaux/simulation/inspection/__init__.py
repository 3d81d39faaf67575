"""Measure the trained networks of a result.

`networks` selects weights and hands them in batches to the measures in `hessian`, `lesions`
and `learned_maps`. `weight_matrices` only rearranges them.
"""
