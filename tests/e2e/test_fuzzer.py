"""The manual's way to see a finding again. Only `scripts/sanitize address` runs this."""

import shutil

from driver import BINARY, ROOT
from pages import paste, quote


def test_the_fuzzer_runs_one_input_again(tmp_path):
    paste("cmake --build . --target tidegate_fuzz", BINARY.parent)
    found = tmp_path / "build/address/fuzz/csv/found"
    found.mkdir(parents=True)
    (tmp_path / "build/address/tidegate_fuzz").symlink_to(BINARY.with_name("tidegate_fuzz"))
    shutil.copy(min(ROOT.glob("tests/fuzz/inputs/csv/*")), found / "crash-1")
    printed = paste("exec 2>&1\n" + quote("architecture", "TIDEGATE_FUZZ"), tmp_path)
    assert "Executed build/address/fuzz/csv/found/crash-1" in printed
