"""What lesions do to the loss, over an ensemble."""

import xarray as xr

from plateaux.analysis.statistics.estimation import estimate


def lesion_medians(damage: xr.Dataset, confidence_level: float = 0.95) -> dict[str, xr.Dataset]:
    """Estimate the ``damaged`` and the ``intact`` loss and their ``ratio``, from `lesion`.

    A run counts with its mean over its lesions.
    """
    damaged, intact = damage["lesion_loss"].compute(), damage["intact_loss"].compute()
    if "lesion" in damaged.dims:
        damaged = damaged.sum("lesion", keep_attrs=True) / damaged.count("lesion")
    losses = {"damaged": damaged, "intact": intact, "ratio": damaged / intact}
    return {
        name: estimate(loss, "median", confidence_level=confidence_level)
        for name, loss in losses.items()
    }
