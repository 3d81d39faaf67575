import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from result_strategies import KINDS, assert_unchanged, results, words

from plateaux import load, pieces, save
from plateaux.io import blocks
from plateaux.io.netcdf import storage
from plateaux.variables import FORMAT_VERSION, fixed_settings, labelled, provenance


@pytest.fixture
def path(tmp_path):
    return tmp_path / "résultat 1.nc"


@pytest.fixture
def runs():
    dims, rng = ("input_type", "seed"), np.random.default_rng(0)
    variables = {
        "loss": ((*dims, "time"), rng.random((2, 6, 200))),
        "converged": (dims, rng.random((2, 6)) < 0.5),
        "status": (dims, np.full((2, 6), "learned")),
    }
    coords = {
        "input_type": ["tent", "uniform"],
        "seed": [0, 1, 2, 3, 4, 2**63 - 1],
        "time": np.arange(1, 201),
        "last_time": (dims, np.full((2, 6), 200.0)),
    }
    return labelled(xr.Dataset(variables, coords, provenance("simulate", {"bias": "unit"})))


def watched(values, block, reads, error=None):
    """A lazy array that notes the shape of each read, and can fail at the second."""

    def read(key):
        if error and reads:
            raise error
        reads.append(values[key].shape)
        return values[key]

    return blocks.read_in_blocks(read, values.shape, values.dtype, block)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_BYTES", 200 * 8)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 3 * 200 * 8)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 3 * 200 * 8)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data(), lazy=st.booleans())
def test_every_kind_of_result_comes_back_unchanged(tmp_path_factory, kind, data, lazy):
    path, result = tmp_path_factory.getbasetemp() / "any.nc", data.draw(results(kind))
    save(result, path)
    with load(path, lazy=lazy) as back:
        assert_unchanged(back, result)


@given(st.lists(words | st.sampled_from(["a/b", "a_b", "a b", "é" * 300]), min_size=4, unique=True))
def test_any_name_comes_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.nc"
    dim, bare_dim, coord, *others = names
    variables = {name: ((dim, bare_dim), [[i]], {name: i}) for i, name in enumerate(others)}
    data = xr.Dataset(variables, {dim: ["a"], coord: ([dim], [1.5])})
    save(data, path)
    assert_unchanged(load(path).drop_attrs(deep=False), data)


DERIVED = {
    "one run": lambda runs: runs.sel(seed=1, input_type="tent"),
    "one cell": lambda runs: runs.isel(seed=1, input_type=0, time=0),
    "no runs": lambda runs: runs.isel(seed=[]),
    "only labels": lambda runs: runs.drop_vars(list(runs)),
    "transposed": lambda runs: runs.transpose(),
    "masked": lambda runs: runs.where(runs["converged"]),
    "reindexed": lambda runs: runs.reindex(input_type=["tent", "logistic"]),
    "stacked": lambda runs: runs.stack(run=["input_type", "seed"]),
    "dated": lambda runs: runs.assign(day=("time", pd.date_range("2020", periods=200))),
    "timed": lambda runs: runs.assign(wait=("input_type", pd.to_timedelta([1, None], "s"))),
    "complex": lambda runs: runs.assign(spectrum=runs["loss"].variable * 1j),
    "mixed labels": lambda runs: runs.assign_coords(input_type=np.array([1, "1"], object)),
    "unsigned": lambda runs: runs.assign_coords(seed=runs["seed"].astype("u8") + 1),
    "library's fill": lambda runs: runs.assign(a=9.969209968386869e36, b=-2147483647),
    "loaded attributes": lambda runs: runs.assign(
        a=((), 3.0, {"scale_factor": 2, "_FillValue": 3.0, "units": "steps since start"}),
        b=((), 3, {"units": "seconds", "coordinates": "a", "dtype": "bool", "missing_value": 3}),
    ),
}


@pytest.mark.parametrize("how", DERIVED)
def test_what_users_derive_comes_back(runs, path, how):
    derived = DERIVED[how](runs).assign_attrs(runs.attrs)
    save(derived, path)
    xr.testing.assert_identical(load(path), derived)
    assert dict(xr.load_dataset(path, decode_timedelta=False).sizes) == dict(derived.sizes)


def test_types_that_netcdf_lacks_keep_their_values(path):
    table = {
        "half": np.array([0.5, 2], "f2"),
        "swapped": np.array([1, 2], ">i4"),
        "kind": pd.Categorical(["b", "a"]),
        "count": pd.array([1, None], "Int64"),
        "bin": pd.interval_range(0, 2),
    }
    save(xr.Dataset({k: ("x", v) for k, v in table.items()}, attrs={"in": Path("logs")}), path)
    back = load(path)
    wanted = [[0.5, 2], [1, 2], ["b", "a"], [1, np.nan], ["(0, 1]", "(1, 2]"]]
    np.testing.assert_equal([back[name].values.tolist() for name in table], wanted)
    assert back.attrs["in"] == "logs"


def test_an_array_is_saved_as_a_dataset(runs, path):
    for array, name in [(runs["loss"].rename(None), "values"), (runs["last_time"], "last_time")]:
        save(array, path)
        assert load(path)[name].variable.identical(array.variable)
        assert load(path).attrs["format_version"] == FORMAT_VERSION
    with pytest.raises(TypeError, match="Dataset or DataArray"):
        save(path, runs)


def test_encodings_of_an_earlier_file_do_no_harm(runs, path):
    runs["loss"].encoding = {"dtype": "int8", "scale_factor": 0.5}
    before = runs.copy(deep=True)
    save(runs, path)
    assert_unchanged(load(path), before)
    assert_unchanged(runs, before)


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_plain_xarray_reads_every_label_and_setting(runs, path, engine):
    if engine == "h5netcdf":
        pytest.importorskip("h5py")
    save(runs, path)
    plain = xr.load_dataset(path, engine=engine)
    assert_unchanged(plain, runs)
    assert plain["loss"].encoding["zlib"]


@pytest.mark.parametrize("source", ["memory", "file", "blocks"])
def test_padding_is_compressed_and_noise_is_not(path, source):
    noise = np.random.default_rng(0).random((40, 5000))
    padded = np.where(np.arange(40)[:, None] < 10, noise, np.nan)
    data = given = xr.Dataset({"noise": (("seed", "time"), noise)})
    data["padded"] = data["noise"].copy(data=padded)
    if source == "file":
        save(data, path)
        given = load(path, lazy=True)
    if source == "blocks":
        given = data.map(lambda array: array.copy(data=watched(array.values, (8, 5000), [])))
    with given:
        save(given, path)
    plain = xr.load_dataset(path)
    xr.testing.assert_equal(plain, data)
    assert (plain["noise"].encoding["zlib"], plain["padded"].encoding["zlib"]) == (False, True)
    assert path.stat().st_size < 1.3 * noise.nbytes


def test_one_changed_bit_in_an_uncompressed_array_is_noticed(path):
    noise = np.random.default_rng(0).random(200_000)
    save(xr.DataArray(noise, {"time": np.arange(len(noise))}), path)
    content = bytearray(path.read_bytes())
    content[content.index(noise[100_000].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(OSError, match="damaged"):
        load(path)


def test_a_file_that_plain_xarray_rewrote_loads(runs, path):
    runs.to_netcdf(path)
    assert_unchanged(load(path), runs)


@pytest.mark.skipif(not shutil.which("ncdump"), reason="needs the netCDF tools")
def test_ncdump_reads_the_file(runs, path):
    save(runs.rename(loss="train/loss"), path)
    dump = subprocess.run(["ncdump", path], capture_output=True, text=True, check=True).stdout
    for line in ["double train_loss(input_type, seed, time)", '"uniform"', str(2**63 - 1)]:
        assert line in dump


@pytest.mark.parametrize("dims", [("input_type", "seed", "time"), ("time", "seed", "input_type")])
def test_lazy_data_is_written_in_pieces_of_whole_runs(runs, path, small_pieces, dims, monkeypatch):
    runs = runs.transpose(*dims)
    save(runs, first := path.with_name("first.nc"))
    reads, to_numpy = [], xr.Variable.to_numpy
    with load(first, lazy=True) as lazy:
        monkeypatch.setattr(xr.Variable, "to_numpy", lambda v: reads.append(v.sizes) or to_numpy(v))
        save(lazy, path)
    sampled, block = ({"input_type": 1, "seed": seeds, "time": 200} for seeds in (1, 3))
    assert [r for r in reads if "time" in r and r["seed"] < 6] == [sampled] * 8 + [block] * 4
    xr.testing.assert_equal(load(path), runs)


def test_each_dask_block_is_computed_once(runs, path, small_pieces):
    computed = []
    chunked = (
        runs["loss"]
        .chunk(time=100)
        .data.map_blocks(
            lambda block: computed.append(block.shape) or block, meta=np.empty((0, 0, 0))
        )
    )
    save(runs.assign(loss=runs["loss"].copy(data=chunked)), path)
    assert computed == [(2, 6, 100)] * 2
    assert_unchanged(load(path), runs)


@pytest.mark.parametrize(
    "key",
    [
        {"seed": [4, 0, 0, 2], "time": slice(None, None, -7)},
        {"input_type": -1, "time": [5]},
        {"seed": []},
        {"seed": xr.Variable("pick", [1, 0]), "time": xr.Variable("pick", [7, 3])},
    ],
)
def test_a_lazy_selection_equals_one_in_memory(runs, path, small_pieces, key):
    save(runs, path)
    with load(path, lazy=True) as lazy:
        assert "0.63696" not in repr(lazy["loss"]) and "0.63696" in repr(runs["loss"])
        assert_unchanged(pickle.loads(pickle.dumps(lazy)).isel(key), runs.isel(key))


@pytest.mark.parametrize("chunks", ["auto", {"seed": 3}])
def test_chunks_give_dask_arrays(runs, path, small_pieces, chunks):
    save(runs, path)
    with load(path, chunks=chunks) as back:
        assert (back["loss"].chunksizes["seed"], back["loss"].chunks[-1]) == ((3, 3), (200,))
        assert back["last_time"].chunks is None
        assert_unchanged(back, runs)


@pytest.mark.parametrize("options", [{"lazy": True}, {"chunks": "auto"}])
def test_a_lazy_dataset_can_replace_its_own_file(runs, path, small_pieces, options):
    save(runs, path)
    with load(path, **options) as lazy:
        save(lazy.isel(seed=[3, 1]), path)
        assert_unchanged(load(path), runs.isel(seed=[3, 1]))
        assert_unchanged(lazy.compute(), runs)
    with pytest.raises(OSError, match="has changed since it was opened"):
        lazy.compute()


def test_a_file_larger_than_memory_loads_only_lazily(runs, path, monkeypatch):
    save(runs, path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10_000))
    with pytest.raises(ValueError, match="lazy=True"):
        load(path)
    load(path, lazy=True).close()


def test_threads_can_save_and_load_at_once(runs, path):
    def work(number):
        save(runs, own := path.with_name(f"{number}.nc"))
        return load(own), load(path)

    save(runs, path)
    few_open_files = xr.set_options(file_cache_maxsize=2)
    with few_open_files, load(path, lazy=True), ThreadPoolExecutor(4) as pool:
        for own, shared in pool.map(work, range(16)):
            assert own.identical(runs) and shared.identical(runs)


@pytest.mark.skipif(not storage.USES_H5PY, reason="the netCDF library is not thread-safe")
def test_saving_and_loading_are_safe_beside_xarrays_own_reader(runs, path):
    save(runs, path)
    script = """
import sys, xarray, plateaux
from concurrent.futures import ThreadPoolExecutor
path = sys.argv[1]
def ours():
    for _ in range(6):
        plateaux.save(plateaux.load(path), path + ".copy")
plateaux.load(path)
with ThreadPoolExecutor() as pool:
    working = pool.submit(ours)
    while not working.done():
        xarray.load_dataset(path)
    working.result()
"""
    subprocess.run([sys.executable, "-c", script, path], check=True, timeout=120)


@pytest.mark.parametrize("uses_h5py", sorted({storage.USES_H5PY, False}))
def test_complex_numbers_come_back_beside_a_dimension_r_of_two(path, uses_h5py, monkeypatch):
    monkeypatch.setattr(storage, "USES_H5PY", uses_h5py)
    loss = xr.DataArray([[1.0, 2.0], [3.0, 4.0]], {"seed": [0, 1], "r": [1.9, 2.0]})
    data = xr.Dataset({"loss": loss, "spectrum": loss * (1 + 2j)})
    save(data, path)
    assert_unchanged(load(path).drop_attrs(), data)


def test_a_cluster_computes_the_blocks_and_this_process_writes_them(runs, path):
    with Client(processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None):
        save(runs.chunk(seed=2).persist(), path)
    assert_unchanged(load(path), runs)


def test_the_package_uses_no_private_name_of_xarray():
    private = r"xarray\.(core|backends\.\w)|xr\.(core|conventions)|\._(data|in_memory)\b"
    sources = Path(storage.__file__).parents[2].rglob("*.py")
    assert [path for path in sources if re.search(private, path.read_text("utf-8"))] == []


def test_an_interrupted_save_leaves_the_old_file_whole(runs, path, small_pieces):
    save(runs, path)
    failing = watched(np.zeros(runs["loss"].shape), (1, 3, 200), [], KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        save(runs.assign(loss=(runs["loss"].dims, failing)), path)
    assert_unchanged(load(path), runs)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("values", [1000, 1_100_000])
def test_a_signal_in_any_write_stops_the_save_and_keeps_the_old_file(runs, path, values):
    save(runs, path)
    script = """
import signal, sys, numpy, xarray, plateaux
from plateaux.io.netcdf.interruptions import DeferredErrors

signal.signal(signal.SIGINT, signal.default_int_handler)
write, data = DeferredErrors.write, xarray.DataArray(numpy.zeros(int(sys.argv[2])))

def interrupted(file, content):
    global writes
    writes += 1
    if writes == at:
        signal.raise_signal(signal.SIGINT)
    return write(file, content)

DeferredErrors.write, writes, at = interrupted, 0, 0
plateaux.save(data, sys.argv[1] + ".whole")
for at in (1, writes // 2, writes):
    writes = 0
    try:
        plateaux.save(data, sys.argv[1])
    except KeyboardInterrupt:
        print("stopped")
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""
    command = [sys.executable, "-c", script, path, str(values)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["stopped"] * 3, "")
    assert_unchanged(load(path), runs)


def test_a_full_disk_is_named_and_leaves_the_old_file_whole(runs, path):
    save(runs, path)
    script = """
import resource, sys, numpy, xarray, plateaux
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
plateaux.save(xarray.DataArray(numpy.random.rand(100_000)), sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "OSError: Could not write" in done.stderr and "full" in done.stderr
    assert_unchanged(load(path), runs)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("kept", [0, 5, 100, 5000, -1])
def test_a_truncated_file_is_named(runs, path, kept):
    save(runs, path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(OSError, match=r"résultat 1\.nc is (truncated|empty)"):
        load(path, lazy=True)


def test_damaged_values_are_not_returned(runs, path):
    save(runs[["loss"]].drop_vars(list(runs.coords)), path)
    content = bytearray(path.read_bytes())
    content[-5000] ^= 1
    path.write_bytes(content)
    with pytest.raises(OSError, match="damaged"):
        load(path)
    with load(path, lazy=True) as lazy, pytest.raises(OSError, match=r"1\.nc is damaged"):
        lazy.load()


def test_other_files_are_named_for_what_they_are(runs, path):
    with pytest.raises(FileNotFoundError, match="There is no file"):
        load(path)
    with pytest.raises(IsADirectoryError, match="is a folder"):
        load(path.parent)
    path.write_text("step,loss\n" + "1,0.5\n" * 100)
    with pytest.raises(ValueError, match="not a netCDF4 file"):
        load(path)
    for layout in ["NETCDF4", "NETCDF3_CLASSIC"]:
        xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(path, format=layout)
        with pytest.raises(ValueError, match="plateaux did not write it"):
            load(path)
    runs.assign_attrs(format_version=FORMAT_VERSION + 1).to_netcdf(path)
    with pytest.raises(ValueError, match=f"version {FORMAT_VERSION + 1}.*upgrade"):
        load(path)


VERSION_1 = Path(__file__).parent / "data" / "version-1.nc"  # Never write this file again.


def test_a_file_of_format_version_1_still_opens():
    runs = load(VERSION_1)
    assert runs["seed"].values.tolist() == [0, 2**63 - 1]
    assert runs["input_type"].values.tolist() == ["tent", "uniform"]
    assert runs["parameter"].values[0] == "L1.W[000,000]"
    assert fixed_settings(runs)["learning_rate"] == 0.05
    assert runs.attrs["note"] is None
    assert runs["train/loss"].variable.identical(runs["loss"].variable)
    assert (runs["converged"].dtype, runs["direction_cosine"].dtype) == (bool, np.float32)
    tent = runs.sel(r=1.99, input_type="tent", hidden_size=3)
    np.testing.assert_equal(tent.coords["last_time"].values, [1500, np.nan])
    wanted = [0.07093331707836678, 0.04104094552220968, 0.041470420131898306]
    assert tent["loss"].sel(seed=0).values.tolist() == wanted


def test_a_result_can_be_analysed_with_xarray_alone():
    script = Path(__file__).parents[2] / "analyses" / "xarray_alone.py"
    without_plateaux = (
        "import runpy, sys; sys.modules['plateaux'] = None; del sys.argv[0]\n"
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-c", without_plateaux, script, VERSION_1]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert "| learning_rate | 0.05 |" in page
    assert "| 1.99 | tent | 3 | 1 | 1 | 0 | 0 | 0.0709333 | 0.0414704 |" in page
