"""An OAuth 2 token endpoint on loopback, for the client credentials grant."""

import base64
import json
import time
import uuid
from urllib.parse import parse_qsl

from loopback_http import LoopbackServer, QuietHandler

CLIENT_ID = "tidegate"


class TokenEndpoint(LoopbackServer):
    """It takes the client's credentials from the form or from the Authorization header."""

    def __init__(self, secret, make_token=lambda _: uuid.uuid4().hex, certificate=None):
        self.secret, self._make_token = secret, make_token
        self.lifetime = 3600
        self.is_down = False
        self.forms = []
        self.expiries = {}  # Of each token that is not revoked.
        endpoint = self

        class Handler(QuietHandler):
            def do_POST(self):
                status, answer = endpoint.answer(
                    self.headers, self.rfile.read(int(self.headers["Content-Length"]))
                )
                self.reply(status, answer, [("Content-Type", "application/json")])

        super().__init__(Handler, certificate)
        self.url = f"{self.origin}/token"

    def answer(self, headers, body):
        if self.is_down:
            return 503, b"<html>down</html>"
        form = dict(parse_qsl(body.decode()))
        self.forms.append(form)
        client = form.get("client_id"), form.get("client_secret")
        if basic := headers.get("Authorization", "").removeprefix("Basic "):
            client = tuple(base64.b64decode(basic).decode().split(":", 1))
        is_form = headers["Content-Type"] == "application/x-www-form-urlencoded"
        if (
            not is_form
            or form.get("grant_type") != "client_credentials"
            or client != (CLIENT_ID, self.secret)
        ):
            # A careless server repeats what it was sent.
            refusal = {"error": "invalid_client", "error_description": f"{client[1]} in {body.decode()}"}
            return 401, json.dumps(refusal).encode()
        expiry = time.time() + self.lifetime
        token = self._make_token(expiry)
        self.expiries[token] = expiry
        grant = {"access_token": token, "token_type": "bearer", "expires_in": self.lifetime}
        return 200, json.dumps(grant).encode()

    def accepts(self, authorization):
        return time.time() < self.expiries.get((authorization or "").removeprefix("Bearer "), 0)
