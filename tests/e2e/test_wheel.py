"""The wheel, in a fresh virtual environment outside the checkout."""

import re
import shutil
import subprocess
import sys

from driver import ROOT, unless_sanitized

RUNTIMES = re.compile(r"linux-vdso|/ld-linux|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so")


@unless_sanitized("it makes a build of its own")
def test_the_wheel_brings_its_libraries_and_runs_the_training_example(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(ROOT / "scripts/wheel", tmp_path)
    (wheel,) = tmp_path.glob("tidegate-*-py3-none-manylinux_*.whl")
    run(sys.executable, "-m", "venv", "env")
    pins = ("--constraint", ROOT / "requirements-dev.txt")
    run("env/bin/pip", "install", "--only-binary", ":all:", "--no-compile", *pins, wheel, "scikit-learn")

    (package,) = tmp_path.glob("env/lib/*/site-packages/tidegate")
    assert (package / "py.typed").exists() and list(package.glob("licenses/*/copyright"))
    loaded = run("ldd", package / "bin/tidegate", package / "lib/libtidegate_parquet.so")
    libraries = [line for line in loaded.splitlines() if not RUNTIMES.search(line)]
    assert len(libraries) > 20 and [line for line in libraries if str(package) not in line] == []
    assert run("env/bin/tidegate", "--version").split()[1] == wheel.name.split("-")[1]

    shutil.copytree(ROOT / "examples/training", tmp_path / "training")
    printed = run("env/bin/python", "training/train.py")
    counts = re.findall(r"([\d,]+) of ([\d,]+) live values", printed)
    assert len(counts) == 7 and all(same == total for same, total in counts)
    assert float(re.search(r"later ones: (\S+)", printed)[1]) > 0.3
    assert "equal the training set" in printed
