"""The package, unpacked outside the checkout, as a user meets it."""

import json
import re
import shutil
import textwrap

import pytest
from driver import BINARY, Gate, order, output_of, parse, unless_sanitized
from pages import paste, quote
from tables import parquet, put


def commands(*words):
    """Every command under these words, with its help."""
    text = output_of(BINARY, *words, "--help")
    under = re.findall(r"^  (\w+) ", text.partition("Subcommands:\n")[2].partition("\n\n")[0], re.MULTILINE)
    return {words: text} | {path: more for name in under for path, more in commands(*words, name).items()}


def test_every_command_shows_an_example():
    helps = commands()
    assert ("cluster", "up") in helps
    assert [
        words for words, text in helps.items() if not re.search(r"Example.*tidegate ", text, re.DOTALL)
    ] == []
    assert re.fullmatch(r"tidegate \d+\.\d+\.\d+\n", output_of(BINARY, "--version"))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rep", ["repair", "replay"]),
        ("cluster st", ["status"]),
        ("run p.toml --check", ["--checkpoint-every"]),
    ],
)
def test_the_shell_completes_commands_and_flags(typed, offered):
    script = """source <("$0" completion)
        COMP_WORDS=(tidegate "$@") COMP_CWORD=$#; _tidegate; echo "${COMPREPLY[@]}"
    """
    assert sorted(output_of("bash", "-c", script, BINARY, *typed.split()).split()) == offered


@unless_sanitized("it builds a package, and a program against that")
def test_the_package_runs_its_examples_as_a_program_and_as_a_library(tmp_path, checkout):
    # A folder stands in for the root of the machine.
    sudo = f"""sudo() {{ DESTDIR='{tmp_path}/root' "$@"; }}\n"""
    paste(sudo + quote("install", "cmake --install"), checkout)
    (built,) = checkout.glob("build/*.deb")
    package = shutil.move(built, tmp_path)
    shutil.rmtree(checkout)

    assert "liblmdb0" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--extract", package, tmp_path)
    usr = tmp_path / "usr"
    shared = usr / "share/tidegate"
    for binary in (usr / "bin/tidegate", *usr.glob("lib/**/libtidegate.so")):
        assert re.search(rf"librdkafka\S* => {usr}/", output_of("ldd", binary))
    assert "tidegate cluster up" in (usr / "share/man/man1/tidegate.1").read_text()
    assert (usr / "share/bash-completion/completions/tidegate").exists()
    for linked in ("CHANGELOG.md", "examples/fraud/README.md", "scenarios/racing-write.scenario"):
        assert (usr / "share/doc/tidegate" / linked).exists()

    for prefix in (usr, tmp_path / "root/usr/local"):
        example = prefix / "share/tidegate/examples/marketplace/pipeline.toml"
        assert len(parse(output_of(prefix / "bin/tidegate", "replay", example).encode())) == 4
    output_of(usr / "bin/tidegate", "sim", shared / "scenarios/racing-write.scenario")

    # Arrow's libraries must be the package's own, and not those that the build has fetched.
    with Gate(tmp_path / "gate") as gate:
        gate.configure({"sources.orders.path": "orders.parquet"})
        put(gate.folder / "orders.parquet", parquet([order("a", 1)]))
        loading = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(gate.folder / "loaded")}
        assert parse(
            output_of(usr / "bin/tidegate", "replay", gate.folder / "pipeline.toml", env=loading).encode()
        )
    (loaded,) = gate.folder.glob("loaded.*")
    assert re.search(rf"calling init: {re.escape(str(usr))}/.*/libparquet", loaded.read_text())

    program = (shared / "examples/library/main.cpp").read_text()
    assert textwrap.indent(quote("install", "gate.push"), "  ") in program
    output_of(
        "cmake", "-S", shared / "examples/library", "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={usr}"
    )
    output_of("cmake", "--build", tmp_path / "build")
    held, decision = output_of(tmp_path / "build/embedded", cwd=shared / "examples/library").splitlines()
    assert held == "1 held"
    answer = json.loads(decision)["features"]["merchant"]
    assert (answer["wait"], answer["values"]) == ("complete", {"risk": 0.2})
