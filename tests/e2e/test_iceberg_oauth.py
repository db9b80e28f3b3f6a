"""A real catalog behind a proxy that lets in only the tokens of an OAuth endpoint."""

import json

import pytest
from lake import Proxy, watermark_of
from test_iceberg import at, reaches, start
from token_endpoint import CLIENT_ID, TokenEndpoint

SECRET = "hunter2 &+=%é"


class GuardedProxy(Proxy):
    def __init__(self, endpoint):
        super().__init__()
        self.endpoint = endpoint
        self.refusal = 401
        self.refused = []  # The method of each request.
        self.revokes_at_write = False
        self.checks_tokens = True

    def _answer(self, method, path, headers, body):
        if path == "/v1/oauth/tokens":
            return self.endpoint.answer(headers, body)
        if method == "POST" and self.revokes_at_write:
            self.revokes_at_write = False
            self.endpoint.expiries.clear()
        if self.checks_tokens and not self.endpoint.accepts(headers["Authorization"]):
            self.refused.append(method)
            return self.refusal, json.dumps(
                {"error": {"message": f"bad: {headers['Authorization']}"}}
            ).encode()
        return super()._answer(method, path, headers, body)


@pytest.fixture
def proxy():
    with TokenEndpoint(SECRET) as endpoint, GuardedProxy(endpoint) as made:
        yield made


def start_as_client(gate, proxy, table, **oauth):
    oauth = {"client_id": CLIENT_ID, "client_secret": SECRET} | oauth
    return start(gate, proxy, table, commits=1, **{f"oauth.{name}": value for name, value in oauth.items()})


@pytest.mark.parametrize("refusal", [401, 419])
def test_one_token_serves_until_the_catalog_refuses_it(gate, writer, proxy, refusal):
    table = writer.new_table()
    writer.append(table, [at("10:20")])
    process = start_as_client(gate, proxy, table)
    reaches(process, table, at("10:20"))
    proxy.rounds(process)
    assert [form["scope"] for form in proxy.endpoint.forms] == ["catalog"]

    proxy.refusal, proxy.revokes_at_write = refusal, True
    writer.append(table, [at("11:20")])
    reaches(process, table, at("11:20"))
    assert (proxy.refused, len(proxy.endpoint.forms)) == (["POST"], 2)
    assert proxy.writes() == [at("10:20"), at("11:20")]
    assert "trying again" not in process.stop().stderr
    gate.spawn("wait", "pipeline.toml", "--until", at("11:00"), "--timeout", "30s").finish()


def test_a_token_is_renewed_by_its_lifetime_and_an_outage_of_the_endpoint_passes(gate, writer, proxy):
    endpoint, table = proxy.endpoint, writer.new_table()
    endpoint.lifetime, proxy.checks_tokens = 1, False
    process = start_as_client(gate, proxy, table, url=endpoint.url, scope="read write", audience="lake")
    process.until(lambda: len(endpoint.forms) >= 2, "a renewal that no refusal has caused")
    assert (endpoint.forms[0]["scope"], endpoint.forms[0]["audience"]) == ("read write", "lake")
    endpoint.is_down = proxy.checks_tokens = True
    process.until(lambda: f"from {endpoint.url}: HTTP 503" in process.stderr, "the outage")
    writer.append(table, [at("10:20")])
    endpoint.lifetime, endpoint.is_down = 3600, False
    reaches(process, table, at("10:20"))


def test_neither_a_refused_secret_nor_a_refused_token_is_shown(gate, writer, proxy):
    table = writer.new_table()
    writer.append(table, [at("10:20")])
    proxy.endpoint.secret = "another"
    process = start_as_client(gate, proxy, table)
    process.until(lambda: "invalid_client" in process.stderr, "the endpoint's refusal")
    assert "hunter2" not in process.stop().stderr

    proxy.endpoint.secret, proxy.endpoint.accepts = SECRET, lambda _: False
    process = start_as_client(gate, proxy, table)
    process.until(lambda: "bad: Bearer (hidden)" in process.stderr, "the catalog's refusal")
    log = process.stop().stderr
    assert not any(token in log for token in list(proxy.endpoint.expiries))
    assert watermark_of(table) is None


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"oauth.client_secret": None}, "has no `client_secret`"),
        ({"token": "hunter2"}, "`token` is fetched"),
        ({"oauth.url": "http://me:hunter2@127.0.0.1:1"}, "must not hold a user or a password"),
        ({"catalog": "https://127.0.0.1:1", "oauth.url": "http://127.0.0.1:1"}, "is not encrypted"),
    ],
)
def test_wrong_settings_are_refused(gate, proxy, changes, words):
    settings = {"oauth.client_id": CLIENT_ID, "oauth.client_secret": SECRET} | changes
    log = start(gate, proxy, "shop.orders", **settings).finish(2).stderr
    assert words in log and "hunter2" not in log
