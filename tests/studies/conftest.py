import numpy as np
import pytest
import xarray as xr


@pytest.fixture
def scatter():
    """Return factors near 1, one for each of so many seeds, that differ from call to call."""
    rng = np.random.default_rng(0)

    def factors(seeds, spread=0.03):
        return xr.DataArray(rng.lognormal(0, spread, seeds), {"seed": np.arange(seeds)})

    return factors
