"""An OAuth 2 token endpoint on loopback, for the client credentials grant."""

import base64
import http.server
import json
import ssl
import threading
import time
import uuid
from urllib.parse import parse_qsl

CLIENT_ID = "tidegate"


class TokenEndpoint:
    """It takes the client's credentials from the form or from the Authorization header."""

    def __init__(self, secret, make_token=lambda _: uuid.uuid4().hex, certificate=None):
        self.secret, self._make_token = secret, make_token
        self.lifetime = 3600
        self.is_down = False
        self.forms = []
        self.expiries = {}  # Of each token that is not revoked.
        endpoint = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                status, answer = endpoint.answer(
                    self.headers, self.rfile.read(int(self.headers["Content-Length"]))
                )
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # Its clients are killed.
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}/token"
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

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
