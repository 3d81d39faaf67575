"""Users' own PyTorch and JAX models."""
