"""Headless Chromium, driven through its DevTools protocol on a pipe."""

import itertools
import json
import os
import select
import shutil
import subprocess

import pytest
from driver import DEADLINE_SECONDS

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
    "--window-size=1220,1100",
]


class Browser:
    """One tab. `events` holds all that it has reported."""

    def __init__(self, folder):
        program = shutil.which("chromium") or pytest.skip("chromium is not on PATH; see scripts/setup --dev")
        # Chromium refuses to start as root with its sandbox.
        flags = [*FLAGS, f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        on_its_descriptors = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen(
            [*on_its_descriptors, program, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._numbers = itertools.count(1)
        self._unread = b""
        self._session = {}
        self.events = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # It leaves when its pipe is closed.
        self._process.stdin.close()
        try:
            self._process.wait(DEADLINE_SECONDS)
        finally:
            self._process.kill()

    def call(self, method, **parameters):
        number = next(self._numbers)
        request = {"id": number, "method": method, "params": parameters} | self._session
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], DEADLINE_SECONDS)[0], "Chromium is silent"
            data = self._process.stdout.read(1 << 16)
            assert data, "Chromium has ended"
            self._unread += data
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def open(self, url):
        if not self._session:
            tab = self.call("Target.createTarget", url="about:blank")["targetId"]
            self._session = self.call("Target.attachToTarget", targetId=tab, flatten=True)
            for domain in ("Network", "Log", "Runtime"):
                self.call(f"{domain}.enable")
        self.call("Page.navigate", url=url)

    def evaluate(self, script):
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def press(self, key):
        code, text = {"Tab": (9, ""), "Enter": (13, "\r")}[key]
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, text=text)

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        )

    def reported(self, event):
        return [message["params"] for message in self.events if message.get("method") == event]
