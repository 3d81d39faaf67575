"""Small logs for the tests of `read_logs`."""

import json


def write(path, content):
    """Write text, or anything else as JSON, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def points(runs, metric, **labels):
    """Return one run's logged values by step."""
    curve = runs[metric].sel(labels).squeeze([d for d in runs.dims if d not in {"time", *labels}])
    curve = curve.dropna("time")
    return dict(zip(curve.coords.get("step", curve["time"]).values, curve.values, strict=True))
