#!/usr/bin/env python3
"""Runs clang-tidy for scripts/lint, and remembers the units that were clean.

A unit's key covers its text, the project headers it reaches, its flags, .clang-tidy and the tool's
version. It does not cover the checkout's path, so clones share results. A file is checked through
the units that include it.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOL = "clang-tidy-16"
ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
# For sources that a test compiles itself, and those that only a build with sanitizers has.
STANDALONE_FLAGS = ["-std=c++20", "-Wall", "-Wextra", f"-I{ROOT}", f"-I{ROOT}/api/include"]


def clang_flags(command: str) -> list[str]:
    """GCC's command without its input, its output and its precompiled header, which clang cannot read."""
    flags = []
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word in ("-o", "-c"):
            next(words)
        elif word == "-include":
            header = next(words)
            if "cmake_pch" not in header:
                flags += [word, header]
        elif word not in ("-Winvalid-pch", "-fpch-preprocess") and not word.startswith("--param="):
            flags.append(word)
    return [*flags, "-Wno-unknown-warning-option"]


def configured_units() -> dict[Path, list[str]]:
    # Configuring again picks up sources that were added since the last build.
    subprocess.run(["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja"], check=True, stdout=subprocess.DEVNULL)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    units = {Path(entry["file"]).resolve(): clang_flags(entry["command"]) for entry in entries}
    return {
        unit: flags
        for unit, flags in units.items()
        if unit.is_relative_to(BUILD / "units") or not unit.is_relative_to(BUILD)
    }


@functools.cache
def included_by(file: Path) -> list[Path]:
    candidates = (
        folder / name for name in INCLUDE.findall(file.read_text()) for folder in (file.parent, ROOT)
    )
    return [path.resolve() for path in candidates if path.is_file()]


def reached_from(unit: Path) -> set[Path]:
    reached: set[Path] = set()
    pending = [unit]
    while pending:
        if (file := pending.pop()) not in reached:
            reached.add(file)
            pending += included_by(file)
    return reached


@functools.cache
def tool_version() -> str:
    # The other lines name the host's processor.
    text = subprocess.run([TOOL, "--version"], check=True, capture_output=True, text=True).stdout
    return next(line for line in text.splitlines() if "version" in line)


def clean_marker(unit: Path, flags: list[str]) -> Path:
    files = sorted({ROOT / ".clang-tidy", *reached_from(unit)})
    key = [
        tool_version(),
        [flag.replace(str(ROOT), ".") for flag in flags],
        [(os.path.relpath(file, ROOT), file.read_text()) for file in files],
    ]
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()
    return Path(os.environ["TIDEGATE_CACHE"]) / "clang-tidy" / digest


def check(unit: Path, flags: list[str], marker: Path) -> bool:
    command = [TOOL, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(unit), "--", *flags]
    result = subprocess.run(command, cwd=BUILD, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    # A file that was edited meanwhile may not be the one that was checked.
    if clean_marker(unit, flags) == marker:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return True


def main() -> int:
    wanted = {Path(name).resolve() for name in sys.argv[1:]}
    units = configured_units()
    built = set().union(*map(reached_from, units))
    units |= {file: STANDALONE_FLAGS for file in wanted - built if file.suffix != ".hpp"}
    chosen = [(unit, flags) for unit, flags in sorted(units.items()) if reached_from(unit) & wanted]
    markers = {unit: clean_marker(unit, flags) for unit, flags in chosen}
    stale = [(unit, flags) for unit, flags in chosen if not markers[unit].exists()]
    print(f"clang-tidy: {len(stale)} to check, {len(chosen) - len(stale)} known to be clean", flush=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS") or len(os.sched_getaffinity(0)))) as pool:
        checks = [pool.submit(check, unit, flags, markers[unit]) for unit, flags in stale]
    return 0 if all(done.result() for done in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
