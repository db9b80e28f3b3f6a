"""A real Redis on loopback."""

import re
import socket
import subprocess
import time

from driver import DEADLINE_SECONDS


class Redis:
    """A server of the test's own, so that it can be stopped and started."""

    def __init__(self, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.folder = folder
        self.start()

    def start(self):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(["redis-server", *settings], stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + DEADLINE_SECONDS
        while self("PING") != "PONG":
            assert self.process.poll() is None and time.monotonic() < deadline

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __call__(self, *words):
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def calls(self, command):
        found = re.search(rf"cmdstat_{command}:calls=(\d+)", self("INFO", "commandstats"))
        return int(found[1]) if found else 0
