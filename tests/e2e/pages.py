"""The code blocks of the manual's pages, and a shell that runs them."""

import os
import re
import signal
import subprocess

from driver import BINARY, DEADLINE_SECONDS, ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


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
