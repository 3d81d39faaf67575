"""PyTorch has no wheel for every Python, and the example in one docstring needs it."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("torch") else ["package/plateaux/models/hessian/__init__.py"]
