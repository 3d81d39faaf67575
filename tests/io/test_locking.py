import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import plateaux as plx
from plateaux.io.locking import claimed

fcntl = pytest.importorskip("fcntl")


def test_a_claim_keeps_other_processes_out_and_leaves_no_file(tmp_path):
    script = "import sys, pandas, plateaux; plateaux.write_csv(pandas.DataFrame(), sys.argv[1])"
    with claimed(tmp_path / "a.csv"), claimed(tmp_path / "a.csv"):
        done = subprocess.run(
            [sys.executable, "-c", script, tmp_path / "a.csv"], capture_output=True
        )
    assert b"Another process is writing" in done.stderr
    assert not list(tmp_path.iterdir())


def test_threads_take_turns(tmp_path):
    (path := tmp_path / "count").write_text("0")

    def count(_):
        with claimed(path):
            path.write_text(str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(40)))
    assert path.read_text() == "40"


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_works(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert plx.simulate(2, 500, output=tmp_path / "runs.nc").equals(plx.simulate(2, 500))
    assert [path.name for path in tmp_path.iterdir()] == ["runs.nc"]
    (tmp_path / ".runs.nc.lock").touch()
    with pytest.raises(OSError, match=r"If it was killed, delete .*\.runs\.nc\.lock"):
        plx.simulate(2, 500, output=tmp_path / "runs.nc")
