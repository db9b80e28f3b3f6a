"""Who may read a state and its backups, and what happens when their folders cannot be synced."""

import os
import stat

import pytest
from driver import KEEP, order, preloadable, unless_sanitized


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}


@pytest.mark.parametrize("made_before", [False, True])
def test_a_state_and_its_backup_are_for_their_owner_alone(gate, made_before):
    for name in ("state", "backup") if made_before else ():
        (gate.folder / name).mkdir()
        (gate.folder / name).chmod(0o775)
    gate.replay(*KEEP, umask=0)
    gate.spawn("state", "backup", "state", "backup/", umask=0).finish()
    assert modes(gate.folder / "state") == modes(gate.folder / "backup") == {0o700, 0o600}


def test_a_state_that_anyone_could_read_is_closed_but_one_shared_with_a_group_is_not(gate):
    gate.replay(*KEEP)
    state = gate.folder / "state"
    for folder_mode, file_mode, wanted in ((0o755, 0o644, {0o700, 0o600}), (0o770, 0o660, {0o770, 0o660})):
        state.chmod(folder_mode)
        for path in state.iterdir():
            path.chmod(file_mode)
        gate.replay(*KEEP)
        assert modes(state) == wanted


def test_a_folder_that_holds_other_files_keeps_its_mode(gate):
    gate.folder.chmod(0o755)
    gate.replay("--out", "out", "--state", ".")
    assert [stat.S_IMODE((gate.folder / name).stat().st_mode) for name in (".", "data.mdb")] == [0o755, 0o600]


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    library = preloadable("fail_syncs", tmp_path_factory.mktemp("preload"))
    return lambda folder: os.environ | {"LD_PRELOAD": str(library), "FAILING_FOLDER": folder}


@pytest.mark.parametrize("folder", ["all/kept/state", "all/kept", "all", "out"])
@unless_sanitized("it preloads a library")
def test_a_folder_that_cannot_be_synced_ends_the_run_before_any_decision(gate, failing, folder):
    gate.append("orders.jsonl", order("a", 100))
    flags = ("--out", "out", "--state", "all/kept/state")
    stderr = gate.replay(*flags, status=1, env=failing(folder)).stderr
    assert "cannot sync the folder" in stderr
    assert "Input/output error" in stderr
    assert gate.decided() == []
    gate.replay(*flags)
    assert gate.decided() == ["a"]


@pytest.mark.parametrize("folder", ["backups/monday", "backups"])
@unless_sanitized("it preloads a library")
def test_a_backup_that_cannot_be_synced_fails_and_can_be_tried_again(gate, failing, folder):
    gate.replay(*KEEP)
    command = ("state", "backup", "state", "backups/monday")
    assert "cannot sync the folder" in gate.spawn(*command, env=failing(folder)).finish(1).stderr
    gate.spawn(*command).finish()
