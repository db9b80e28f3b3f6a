"""A folder of a bucket on the S3 server of `scripts/services`, and a proxy that can refuse requests."""

import datetime as dt
import hashlib
import hmac
import os
import urllib.parse
import uuid

from lake import S3
from loopback_http import LoopbackServer, QuietHandler, send

BUCKET = "tidegate-inputs"
HOST = S3["endpoint"].removeprefix("http://")


def signed(method, path, body=b""):
    """AWS's own libraries would look for credentials and regions on other hosts."""
    path, now = urllib.parse.quote(path), dt.datetime.now(dt.UTC).strftime("%Y%m%dT%H%M%SZ")
    digest = hashlib.sha256(body).hexdigest()
    headers = {"host": HOST, "x-amz-content-sha256": digest, "x-amz-date": now}
    lines = [
        method,
        path,
        "",
        *(f"{name}:{value}" for name, value in headers.items()),
        "",
        ";".join(headers),
        digest,
    ]
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n" + hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{S3['secret_access_key']}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    proof = (
        f"Credential={S3['access_key_id']}/{scope}, SignedHeaders={';'.join(headers)}, Signature={key.hex()}"
    )
    return send(HOST, method, path, headers | {"Authorization": f"AWS4-HMAC-SHA256 {proof}"}, body)


class Folder:
    def __init__(self, home):
        self._path = f"/{BUCKET}/{uuid.uuid4().hex}"
        self.url = f"s3:/{self._path}"
        # Nothing of the user's own settings may lead a test to another server.
        self.bare = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
        } | {"HOME": str(home), "AWS_ENDPOINT_URL": S3["endpoint"]}
        self.env = self.bare | {
            "AWS_ACCESS_KEY_ID": S3["access_key_id"],
            "AWS_SECRET_ACCESS_KEY": S3["secret_access_key"],
        }
        status, answer = signed("PUT", f"/{BUCKET}")
        assert status in (200, 409), answer

    def put(self, name, data):
        status, answer = signed("PUT", f"{self._path}/{name}", data)
        assert status == 200, answer

    def delete(self, name):
        assert signed("DELETE", f"{self._path}/{name}")[0] == 204


class Gateway(LoopbackServer):
    """Passes requests on to the server, unless `refuses` says otherwise of their path and headers."""

    def __init__(self):
        self.refuses = lambda path, headers: False
        self.sent_bytes = 0
        gateway = self

        class Handler(QuietHandler):
            def do_GET(self):
                refuses = gateway.refuses(self.path, self.headers)
                status, answer = (503, b"") if refuses else send(HOST, "GET", self.path, dict(self.headers))
                gateway.sent_bytes += len(answer)
                self.reply(status, answer)

        super().__init__(Handler)
        self.env = {"AWS_ENDPOINT_URL": self.origin}
