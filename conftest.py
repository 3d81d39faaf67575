"""How the examples in docstrings run."""

from importlib.util import find_spec

import pytest

# PyTorch has no wheel for every Python, and one example needs it.
collect_ignore = [] if find_spec("torch") else ["package/plateaux/models/hessian/__init__.py"]
# These import their framework, and have no examples.
collect_ignore_glob = ["*/models/*/with_*.py", "*/models/*/of_*.py"]


@pytest.fixture(autouse=True)
def _examples_write_into_an_empty_folder(request, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
