import datetime
import http.client
import json
import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from tidegate._errors import Error
from tidegate._pipeline import duration_text, time_text

LONGEST_WAIT_SECONDS = 300


@dataclass(frozen=True)
class Answer:
    """A feature's values for one key, and what they rest on, as a decision has them."""

    status: str
    wait: str
    as_of: datetime.datetime | None
    values: dict[str, Any] | None


class Client:
    """Asks a node that was started with `--listen`. It uses no proxy and follows no redirect.

    Args:
        address: `HOST:PORT`, or a URL.
        token: The node's token. By default, `TIDEGATE_TOKEN`.
        timeout: The seconds that a node may take, beyond any `wait`.
        ca_file: The authorities that sign an `https` node's certificate. By default, `TIDEGATE_CA_FILE`, or
            else the system's.
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        timeout: float = 10,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self._url = urlsplit(address if "://" in address else f"http://{address}")
        if self._url.scheme not in ("http", "https"):
            raise ValueError(f"`{address}` is neither HOST:PORT nor an HTTP URL")
        token = os.environ.get("TIDEGATE_TOKEN") if token is None else token
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._timeout = timeout
        authorities = os.fspath(ca_file) if ca_file else os.environ.get("TIDEGATE_CA_FILE")
        self._tls = ssl.create_default_context(cafile=authorities) if self._url.scheme == "https" else None

    def lookup(
        self,
        feature: str,
        *key: str | int | float | bool | datetime.date,
        at: datetime.datetime | str | None = None,
        wait: datetime.timedelta | str | None = None,
        max_age: datetime.timedelta | str | None = None,
    ) -> Answer:
        """Reads a feature. An unknown key gives the status `missing`.

        Args:
            feature: Its name.
            key: The slice, if its source has slices, and then each field of the key.
            at: The read time. By default, now.
            wait: How long to wait for the watermark to pass that time, which makes the answer `complete`.
            max_age: An older row is `stale`.

        Raises:
            Error: The node refused, or could not be reached.
        """
        parts = (str(part).lower() if isinstance(part, bool) else str(part) for part in (feature, *key))
        options = {
            "at": at and time_text(at),
            "wait": wait and duration_text(wait),
            "max_age": None if max_age is None else duration_text(max_age),
        }
        path = "/".join(quote(part, safe="") for part in parts)
        query = urlencode({name: value for name, value in options.items() if value}, quote_via=quote)
        found = self._ask(f"/v1/features/{path}?{query}", LONGEST_WAIT_SECONDS if wait else 0)
        as_of = found["as_of"] and datetime.datetime.fromisoformat(found["as_of"])
        return Answer(found["status"], found["wait"], as_of, found["values"])

    def decide(
        self, trigger: str, event: Mapping[str, Any], *, wait: datetime.timedelta | str | None = None
    ) -> dict[str, Any]:
        """The decision that an event would get as its source's newest record. The node stores nothing.

        Args:
            trigger: Its name.
            event: The record. Times, dates and decimals are sent as text.
            wait: How long its needs may wait. By default, the trigger's `timeout`.

        Raises:
            Error: The node refused, or could not be reached.
        """
        query = "" if wait is None else urlencode({"wait": duration_text(wait)})
        body = json.dumps(dict(event), default=str).encode()
        target = f"/v1/triggers/{quote(trigger, safe='')}?{query}"
        decision: dict[str, Any] = self._ask(target, LONGEST_WAIT_SECONDS, body)
        return decision

    def _ask(self, target: str, longest_wait: float, body: bytes | None = None) -> Any:
        timeout = self._timeout + longest_wait
        connection = (
            http.client.HTTPSConnection(self._url.netloc, timeout=timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._url.netloc, timeout=timeout)
        )
        try:
            connection.request(
                "POST" if body else "GET", self._url.path.rstrip("/") + target, body, self._headers
            )
            response = connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Error(f"cannot reach {self._url.netloc}: {error}") from error
        finally:
            connection.close()
        try:
            found = json.loads(body)
            if response.status == 200:
                return found
            message = found["error"]
        except (ValueError, KeyError, TypeError):
            message = f"{self._url.netloc} answers with HTTP status {response.status}, and not as a node does"
        raise Error(message)
