"""A live node with --listen, and the ways in which its users ask it things."""

import http.client
import json
import re
import signal
from collections import namedtuple

from driver import DEADLINE_SECONDS

Reply = namedtuple("Reply", "status text headers")
CHANGE = {"X-Tidegate-Command": "1"}
# Unless it is kept as text, this closes a tag, ends a label, retitles a terminal and turns the line round.
AWKWARD = '</script><img src=x onerror="document.title=1">/\\\x1b]0;x\x07\x9b\u202e\né'


def ask(address, target, method="GET", headers=None, body=None):
    connection = http.client.HTTPConnection(address, timeout=DEADLINE_SECONDS)
    try:
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.read().decode(), response.headers)
    finally:
        connection.close()


class Node:
    """Starts the gate's pipeline on a free port of loopback."""

    def __init__(self, gate, *flags, command="run", headers=None, ready=True, out="out", **options):
        self.gate = gate
        self.headers = headers or {}
        redirection = ("--out", out) if out else ()
        arguments = (command, "pipeline.toml", *redirection, "--listen", "127.0.0.1:0", *flags)
        self.process = gate.spawn(*arguments, **options)
        self.address = self.process.address()
        if ready:
            self.until(lambda: self.ask("/ready").status == 200, "readiness")

    def until(self, condition, what):
        return self.process.until(condition, what, pause=0.02)

    def ask(self, target, method="GET", headers=None, body=None):
        return ask(self.address, target, method, self.headers if headers is None else headers, body)

    def json(self, target, status=200, **options):
        reply = self.ask(target, **options)
        assert reply.status == status, reply.text
        return json.loads(reply.text)

    def decide(self, event, wait="0", trigger="review", status=200):
        query = f"?wait={wait}" if wait else ""
        return self.json(f"/v1/triggers/{trigger}{query}", status, method="POST", body=json.dumps(event))

    def reload(self):
        """Sends SIGHUP, and returns the line of the log that answers it."""
        before = len(self.process.stderr)
        self.process.popen.send_signal(signal.SIGHUP)
        return self.until(lambda: re.search(".*reloaded.*\n", self.process.stderr[before:]), "the reload")[0]

    def metrics(self):
        lines = [line for line in self.ask("/metrics").text.split("\n") if line and not line.startswith("#")]
        return {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}

    def holds(self, count):
        self.until(lambda: self.json("/v1/pending")["total"] == count, f"{count} held triggers")

    def has_read(self, source, records):
        def count():
            return next(
                row["records"] for row in self.json("/v1/status")["sources"] if row["source"] == source
            )

        self.until(lambda: count() >= records, f"{records} records of {source}")

    def console(self, *commands, flags=(), status=0, **options):
        words = [word for command in commands for word in ("-c", command)]
        return self.gate.spawn("console", "--connect", self.address, *flags, *words, **options).finish(status)

    def text(self, command):
        return self.console(command).stdout.decode()

    def answer(self, command):
        return json.loads(self.console(command, flags=["--json"]).stdout)

    def decision(self, name):
        return self.until(lambda: next((d for d in self.gate.records() if d["id"] == name), None), name)


def has_control_characters(text):
    return re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text) is not None
