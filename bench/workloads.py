"""What is made once and kept in the cache: the C++ tools, and the inputs."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import duckdb
from measure import CACHE, ROOT

BENCH = ROOT / "bench"
LIBRARIES = {
    "floor": ["-lsimdjson", "-lxxhash"],
    "relay": ["-l:librdkafka.so.1", "-lmimalloc"],
    "shuffle": ["-l:librdkafka.so.1", "-lmimalloc"],
    "digest": ["-lsimdjson", "-lxxhash"],
    "generate": ["-lfmt"],
    "traffic": ["-lfmt"],
}
REWRITE_BY_PYARROW = "import sys, pyarrow.parquet as p; p.write_table(p.read_table(sys.argv[1]), sys.argv[1])"


def cached(name: str, sources: list[Path], make: Callable[[Path], object]) -> Path:
    """A folder that `make` has filled. It is made again when one of `sources` changes."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    folder = CACHE / "bench" / f"{name}-{digest}"
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def tool(name: str) -> Path:
    source = BENCH / f"tools/{name}.cpp"
    compiler = [
        "g++",
        "-std=c++20",
        "-O2",
        "-DNDEBUG",
        "-Wall",
        "-Wextra",
        "-Werror",
        str(source),
        *LIBRARIES[name],
    ]

    def make(folder: Path) -> None:
        subprocess.run([*compiler, "-o", folder / name], check=True)

    return cached(name, [source, *source.parent.glob("*.hpp")], make) / name


def pipeline(name: str) -> Path:
    return BENCH / f"pipelines/{name}.toml"


def generated(kind: str, events: int, keys: int, generator: Path | None = None) -> Path:
    """A folder with `pipeline.toml` and its inputs. Another `generator` writes both."""
    job = kind.partition("-")[0]

    def make(folder: Path) -> None:
        program = [generator.resolve()] if generator else [str(tool("generate")), kind]
        subprocess.run([*program, folder, str(events), str(keys)], check=True)
        if not generator:
            shutil.copy(pipeline(job), folder / "pipeline.toml")

    if generator and not generator.is_file():
        sys.exit(f"bench: there is no workload generator at {generator}")
    sources = [generator] if generator else [BENCH / "tools/generate.cpp", pipeline(job)]
    return cached(f"{kind}-{events}-{keys}", sources, make)


def asof_in(extension: str, events: int, keys: int, variant: str = "") -> Path:
    """The records of `asof` in another format.

    DuckDB writes the Parquet. Its variants are `uncompressed`, and `pyarrow`, which that writes by default.
    """
    if extension == "jsonl":
        return generated("asof", events, keys)

    def make(folder: Path) -> None:
        (folder / "pipeline.toml").write_text(pipeline("asof").read_text().replace(".jsonl", f".{extension}"))
        if extension != "parquet":
            subprocess.run(
                [tool("generate"), f"asof-{extension}", folder, str(events), str(keys)], check=True
            )
            return
        for file in generated("asof", events, keys).glob("*.jsonl"):
            target = str(folder / f"{file.stem}.parquet")
            duckdb.read_json(str(file)).write_parquet(
                target, compression="uncompressed" if variant == "uncompressed" else "snappy"
            )
            if variant == "pyarrow":
                # This process must stay small, since its peak memory counts towards its children's.
                subprocess.run([sys.executable, "-c", REWRITE_BY_PYARROW, target], check=True)

    name = f"asof-{extension}{variant and '-'}{variant}-{events}-{keys}"
    return cached(name, [BENCH / "tools/generate.cpp", pipeline("asof")], make)


def warm(folder: Path) -> None:
    """Brings inputs into the page cache, so that the first engine to run does not pay for it."""
    subprocess.run(["cat", *folder.iterdir()], stdout=subprocess.DEVNULL, check=True)
