import os
import signal
import stat
import subprocess
import sys

import pytest

from plateaux.io.atomic import replacing


@pytest.fixture
def target(tmp_path):
    path = tmp_path / "résultat [1].txt"
    path.write_text("old")
    return path


def write(path, text="new"):
    with replacing(path) as temporary:
        temporary.write_text(text)


def test_the_old_file_stands_until_the_block_ends(target):
    with replacing(target) as temporary:
        temporary.write_text("new")
        assert target.read_text() == "old"
        assert (temporary.parent, temporary.suffix) == (target.parent, ".txt")
    assert target.read_text() == "new"
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError, OSError])
def test_a_failure_leaves_only_the_old_file(target, error):
    with pytest.raises(error), replacing(target) as temporary:
        temporary.write_text("ne")
        raise error
    assert target.read_text() == "old"
    assert list(target.parent.iterdir()) == [target]


def test_what_a_killed_writer_left_is_cleared_by_the_next(target):
    script = (
        "import os, sys; from plateaux.io.atomic import replacing\n"
        "with replacing(sys.argv[1]) as path: path.write_text('ne'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, target]).returncode == -signal.SIGKILL
    assert target.read_text() == "old"
    assert len(list(target.parent.iterdir())) == 2
    write(target)
    assert list(target.parent.iterdir()) == [target]


def test_a_living_writer_is_left_alone(target):
    with replacing(target) as slow:
        slow.write_text("slow")
        write(target, "quick")
    assert target.read_text() == "slow"


def test_permissions_are_those_of_a_plain_write(target):
    fresh = target.with_name("x" * 250)
    write(fresh)
    assert fresh.stat().st_mode == target.stat().st_mode
    target.chmod(0o600)
    write(target)
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_link_stays_a_link(target):
    link = target.with_name("link")
    link.symlink_to(target)
    write(link)
    assert link.is_symlink()
    assert target.read_text() == "new"


def test_places_that_are_no_file_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, message in [
        (tmp_path, "names a folder"),
        (f"{tmp_path}/new/", "names a folder"),
        (tmp_path / "absent" / "x", "absent does not exist"),
        (tmp_path / "pipe", "not an ordinary file"),
    ]:
        with pytest.raises(OSError, match=message):
            write(path)
    with pytest.raises(TypeError, match="path of a file"):
        write(None)


@pytest.mark.parametrize("locked", ["folder", "file"])
def test_read_only_places_are_refused(target, locked, monkeypatch):
    place = target.parent if locked == "folder" else target
    monkeypatch.setattr(os, "access", lambda path, mode: path != place)  # chmod cannot stop root.
    with pytest.raises(PermissionError, match="read-only"):
        write(target)
    assert target.read_text() == "old"


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with replacing("~older runs.txt") as temporary:
        temporary.write_text("done")
    assert (tmp_path / "~older runs.txt").read_text() == "done"
