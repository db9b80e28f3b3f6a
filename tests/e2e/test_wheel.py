"""The Python package, installed in each way that the manual gives, in fresh virtual environments."""

import functools
import re
import shutil
import sys

from driver import ROOT, output_of, unless_sanitized
from pages import paste, quote

RUNTIMES = re.compile(r"linux-vdso|/ld-linux|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so")
pytestmark = unless_sanitized("it makes a build of its own")


def test_pip_installs_from_a_git_url_and_with_airflow(checkout):
    *prepare, install, _ = quote("python", "scripts/wheel").splitlines()
    from_git = install.partition("# or: ")[2].replace("/path/to/checkout", str(checkout))
    (with_airflow,) = re.findall(r"`(pip install \S+airflow\S+)`", (ROOT / "docs/python.md").read_text())
    commit = "git init -q; git add .; git -c user.name=test -c user.email= commit -qm test"
    replay = "tidegate replay examples/marketplace/pipeline.toml > decisions.jsonl"
    sensor = "python -c 'from tidegate.airflow import FinalPartitionSensor'"
    script = "\n".join([commit, *prepare, from_git, replay, with_airflow, sensor])
    paste(script, checkout, AIRFLOW_HOME=str(checkout / "airflow"))
    assert len((checkout / "decisions.jsonl").read_text().splitlines()) == 4


def test_the_wheel_brings_its_libraries_and_runs_the_training_example(tmp_path, checkout):
    run = functools.partial(output_of, cwd=tmp_path)
    paste(quote("python", "scripts/wheel"), checkout, PIP_CONSTRAINT=str(ROOT / "requirements-dev.txt"))
    by_pip = run(checkout / ".venv/bin/tidegate", "--version")
    (built,) = checkout.glob("dist/*")
    shutil.move(built, tmp_path)
    shutil.rmtree(checkout)
    (wheel,) = tmp_path.glob("tidegate-*-py3-none-manylinux_*.whl")
    run(sys.executable, "-m", "venv", "env")
    pins = ("--constraint", ROOT / "requirements-dev.txt")
    run("env/bin/pip", "install", "--only-binary", ":all:", "--no-compile", *pins, wheel, "scikit-learn")

    (package,) = tmp_path.glob("env/lib/*/site-packages/tidegate")
    assert (package / "py.typed").exists() and list(package.glob("licenses/*/copyright"))
    loaded = run("ldd", package / "bin/tidegate", package / "lib/libtidegate_parquet.so")
    libraries = [line for line in loaded.splitlines() if not RUNTIMES.search(line)]
    assert len(libraries) > 20 and [line for line in libraries if str(package) not in line] == []
    assert run("env/bin/tidegate", "--version") == by_pip == f"tidegate {wheel.name.split('-')[1]}\n"

    shutil.copytree(ROOT / "examples/training", tmp_path / "training")
    printed = run("env/bin/python", "training/train.py")
    counts = re.findall(r"([\d,]+) of ([\d,]+) live values", printed)
    assert len(counts) == 7 and all(same == total for same, total in counts)
    assert float(re.search(r"later ones: (\S+)", printed)[1]) > 0.3
    assert "equal the training set" in printed
