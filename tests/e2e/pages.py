"""The code blocks of the manual's pages, and a shell that runs them."""

import os
import re
import signal
import subprocess

from driver import BINARY, DEADLINE_SECONDS, ROOT, output_of


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def quote(page, phrase):
    """The one block of this page of docs/ that has the phrase."""
    found = [block for block in blocks(f"docs/{page}.md", r"\w+") if phrase in block]
    assert len(found) == 1, f"docs/{page}.md has {len(found)} blocks with {phrase!r}"
    return found[0]


def paste(script, folder, timeout=None, **variables):
    """What the commands print. Most of them build or download, and so have no deadline."""
    shell = ("bash", "-euo", "pipefail", "-c", script)
    return output_of(*shell, cwd=folder, env=os.environ | variables, timeout=timeout)


def assert_prints(script, shown, folder, programs):
    """Runs the script in `folder`. `programs` is an empty folder, which joins the PATH."""
    (programs / "tidegate").symlink_to(BINARY)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    with subprocess.Popen(
        ["bash", "-euo", "pipefail", "-c", f"trap 'kill 0' ERR\n{script}"],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as shell:
        try:
            printed, _ = shell.communicate(timeout=DEADLINE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            raise
    assert printed.decode() == shown
    assert shell.returncode == 0
