"""What can be read from a saved result without plateaux?

Prints, as Markdown, what a file says about itself and how its runs ended, using xarray alone.

    python analyses/xarray_alone.py runs.nc
"""

import argparse
import json
import re
from collections.abc import Iterable

import xarray as xr


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    lines = [[cell(value) for value in row] for row in [header, *rows]]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
    return re.sub(r"([\\|<>`*\[\]]|(?<!\w)_)", r"\\\1", text)


def contents(data: xr.Dataset) -> str:
    rows = [
        [name, ", ".join(map(str, v.dims)), v.attrs.get("long_name", ""), v.attrs.get("units", "")]
        for name, v in data.data_vars.items()
    ]
    return table(["variable", "dimensions", "long name", "units"], rows)


def outcomes(data: xr.Dataset) -> str:
    """Count the runs of each condition, and compare their first and last recorded loss."""
    data = data if "seed" in data.dims else data.expand_dims("seed")
    watched = data["last_time"].notnull()
    columns = {"runs": watched.sum("seed"), "missing": (~watched).sum("seed")}
    if "diverged_at" in data:
        columns["diverged"] = data["diverged_at"].notnull().sum("seed")
    if "converged" in data:
        columns["converged"] = data["converged"].sum("seed")
    if "status" in data:
        columns["learned"] = data["status"].isin(["learned", "no_plateau"]).sum("seed")
    if "loss" in data and "time" in data["loss"].dims:
        loss = data["loss"].compute()
        logged = loss.notnull()
        ends = {
            "first": logged.argmax("time"),
            "last": -1 - logged.isel(time=slice(None, None, -1)).argmax("time"),
        }
        for end, record in ends.items():
            # A diverged run counts as worse than any other, and is not left out.
            values = loss.isel(time=record)
            if end == "last" and "diverged_at" in data:
                values = values.where(data["diverged_at"].isnull(), float("inf"))
            columns[f"median {end} loss"] = values.median("seed")
    summary = xr.Dataset({name: column.reset_coords(drop=True) for name, column in columns.items()})
    frame = (summary if summary.dims else summary.expand_dims(group=["all"])).to_dataframe()
    frame = frame.reset_index()
    return table(frame.columns, frame.itertuples(index=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="a result saved by plateaux")
    try:
        data = xr.open_dataset(parser.parse_args().file, engine="netcdf4")
    except OSError as error:
        parser.error(str(error))
    with data:
        about = {key: value for key, value in data.attrs.items() if key != "settings"}
        settings = json.loads(data.attrs.get("settings", "{}"))
        sections = {
            "Origin and fixed settings": table(["name", "value"], (about | settings).items()),
            "Dimensions": table(["dimension", "size"], data.sizes.items()),
            "Variables": contents(data),
        }
        if "last_time" in data and "seed" in data.coords:
            sections["Outcomes"] = outcomes(data)
    print("# A result, read with xarray alone")
    for title, body in sections.items():
        print(f"\n## {title}\n\n{body}")


if __name__ == "__main__":
    main()
