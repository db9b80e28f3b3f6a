"""A real Redis on loopback."""

import os
import re
import subprocess

from driver import eventually


class Redis:
    """A server of the test's own, so that it can be stopped and started."""

    def __init__(self, folder, port):
        self.port = port
        self.url = f"redis://127.0.0.1:{self.port}"
        self.folder = folder
        self.start()

    def start(self, *more, environment=None):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(
            ["redis-server", *settings, *more],
            stdout=subprocess.DEVNULL,
            env=os.environ | (environment or {}),
        )
        eventually(lambda: self.process.poll() is not None or self("PING") != "", "Redis")
        assert self.process.poll() is None, "Redis has ended"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __call__(self, *words):
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def info(self, name):
        found = re.search(rf"^{name}:(\S+)", self("INFO", "everything"), re.MULTILINE)
        return found[1] if found else None

    def calls(self, command):
        found = re.search(rf"cmdstat_{command}:calls=(\d+)", self("INFO", "commandstats"))
        return int(found[1]) if found else 0
