import errno
import itertools
import os

import pytest

from tracemask.recorder.store._folder import is_live
from tracemask.recorder.store._journal import Journal, frame, read_frames

ROWS = [("steps", {"step_id": f"step {n}", "text": "x" * 300 * n}) for n in range(1, 4)]
FRAMES = [frame([row]) for row in ROWS]
DATA = b"".join(FRAMES)
ENDS = list(itertools.accumulate(map(len, FRAMES)))


def read(data):
    rows, damaged = read_frames(data)
    return [tuple(row) for row in rows], damaged


def test_a_write_cut_anywhere_keeps_the_frames_before_it():
    for length in range(len(DATA) + 1):
        assert read(DATA[:length]) == (ROWS[: sum(end <= length for end in ENDS)], False)


def test_the_zeros_of_a_power_cut_are_no_damage():
    for kept in (0, 512, 1024, 1536, *ENDS):
        assert read(DATA[:kept].ljust(len(DATA) + 100, b"\0")) == (ROWS[: sum(end <= kept for end in ENDS)], False)


def test_any_changed_byte_is_damage():
    for at in range(len(DATA)):
        rows, damaged = read(DATA[:at] + bytes([DATA[at] ^ 0x41]) + DATA[at + 1 :])
        assert damaged and all(row in ROWS for row in rows), at


def test_a_hole_before_later_frames_is_damage():
    assert read(FRAMES[0] + bytes(len(FRAMES[1])) + FRAMES[2]) == (ROWS[:1], True)


def test_a_write_that_fails_halfway_hides_nothing_after_it(tmp_path, monkeypatch):
    journal, write = Journal(tmp_path / "a.log"), os.write
    journal.append(FRAMES[0])

    def fill_up(fd, data):
        if len(data) < len(FRAMES[1]):
            raise OSError(errno.ENOSPC, "full")
        return write(fd, data[:40])

    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(os, "write", fill_up)
        journal.append(FRAMES[1])
    journal.append(FRAMES[2])
    assert is_live(tmp_path / "a.log")
    journal.close()
    assert not is_live(tmp_path / "a.log")
    assert read((tmp_path / "a.log").read_bytes()) == ([ROWS[0], ROWS[2]], False)


@pytest.mark.parametrize(("setting", "sizes"), [("1", [*ENDS, ENDS[-1]]), ("0", ENDS[-1:])])
def test_the_sync_setting_syncs_every_frame(tmp_path, monkeypatch, setting, sizes):
    synced = []
    monkeypatch.setenv("TRACEMASK_SYNC", setting)
    journal = Journal(tmp_path / "a.log")
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(os.fstat(fd)))
    for data in FRAMES:
        journal.append(data)
    journal.close()
    assert [status.st_size for status in synced if status.st_ino == (tmp_path / "a.log").stat().st_ino] == sizes
