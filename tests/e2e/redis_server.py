"""A real Redis on loopback."""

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

    def start(self):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(["redis-server", *settings], stdout=subprocess.DEVNULL)
        eventually(lambda: self.process.poll() is not None or self("PING") == "PONG", "Redis")
        assert self.process.poll() is None, "Redis has ended"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __call__(self, *words):
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def calls(self, command):
        found = re.search(rf"cmdstat_{command}:calls=(\d+)", self("INFO", "commandstats"))
        return int(found[1]) if found else 0
