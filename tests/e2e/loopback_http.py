"""What the tests' own HTTP servers have in common."""

import http.client
import http.server
import ssl
import threading


def send(address, method, path, headers, body=None):
    """The status and the bytes of the answer."""
    connection = http.client.HTTPConnection(address)
    connection.request(method, path, body, headers)
    with connection.getresponse() as response:
        answer = response.status, response.read()
    connection.close()
    return answer


class QuietHandler(http.server.BaseHTTPRequestHandler):
    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class LoopbackServer:
    """Serves at `origin` until its `with` block ends. A certificate and its key make it HTTPS."""

    def __init__(self, handler, certificate=None):
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._server.handle_error = lambda *_: None  # Its clients are killed.
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
