"""The commands in the tutorial and the README do what those say."""

import os
import re
import signal
import socket
import subprocess

from driver import BINARY, DEADLINE_SECONDS, ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_tutorial_prints_what_it_shows(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    script = "".join(blocks("docs/tutorial.md", "sh")).replace(":9464", f":{port}")
    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    with subprocess.Popen(
        ["bash", "-euo", "pipefail", "-c", f"trap 'kill 0' ERR\n{script}"],
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as shell:
        try:
            printed, _ = shell.communicate(timeout=DEADLINE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            raise
    assert printed.decode() == "".join(blocks("docs/tutorial.md", "text"))
    assert shell.returncode == 0


def test_the_readme_shows_a_valid_pipeline_and_real_commands(gate):
    (gate.folder / "pipeline.toml").write_text(blocks("README.md", "toml")[0])
    gate.spawn("check", "pipeline.toml").finish()
    for command in set(re.findall(r"`tidegate (\w+)", (ROOT / "README.md").read_text())):
        assert f"tidegate {command}" in gate.spawn(command, "--help").finish().stdout.decode()


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
