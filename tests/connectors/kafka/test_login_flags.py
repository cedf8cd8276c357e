"""The login flags and the sources of tokens, with no broker. `Cluster.of` connects to nothing."""

import asyncio
import sys
import time
from types import SimpleNamespace

import pytest

from firsttouch.connectors.kafka.client import oauth
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.security import Security, SecurityFlags
from firsttouch.connectors.kafka.errors import LiveError, Refused, Unreachable, describe
from support.broker import free_port
from support.token_server import CLIENT, SECRET, TokenServer

PLAIN = {"sasl": "plain", "sasl_user": "quant"}
FUNCTION = {"sasl": "oauthbearer", "sasl_token_function": "own_login:token"}


def credentials(url):
    return {"sasl": "oauthbearer", "sasl_user": CLIENT, "sasl_token_url": url}


def provider(flags):
    return Security.of(SecurityFlags(**flags)).tokens


def failure(tokens):
    with pytest.raises(Unreachable) as raised:
        asyncio.run(tokens.token())
    assert "made-up" not in describe(raised.value) and raised.value.__cause__ is None
    return raised.value


@pytest.fixture(autouse=True)
def own(monkeypatch):
    monkeypatch.setenv("FIRSTTOUCH_SASL_PASSWORD", SECRET)
    monkeypatch.setitem(sys.modules, "own_login", module := SimpleNamespace(token=lambda: "t"))
    return module


@pytest.fixture
def server():
    with TokenServer() as running:
        yield running


@pytest.mark.parametrize(("login", "secret"), [(PLAIN, "password"), (FUNCTION, "token")])
@pytest.mark.parametrize(
    "brokers", ["kafka.invalid:1", "127.0.0.1:1,192.0.2.1:1", "[2001:db8::1]:1", "localhost.invalid:1"]
)
def test_a_secret_leaves_the_machine_in_the_clear_only_with_a_flag_of_its_own(login, secret, brokers):
    with pytest.raises(LiveError, match=f"would send the {secret} to .* Add --tls.* --allow-cleartext-login"):
        Cluster.of(brokers, **login)
    assert Cluster.of(brokers, **login, allow_cleartext_login=True).brokers == brokers
    assert Cluster.of(brokers, **login, tls=True).brokers == brokers


def test_loopback_and_scram_need_no_such_flag():
    assert Cluster.of("127.0.0.1:1,127.8.8.8:1,[::1]:1,LocalHost:1", **PLAIN)
    assert Cluster.of("kafka.invalid:1", sasl="SCRAM-SHA-512", sasl_user="quant")


def test_a_token_server_off_loopback_needs_https_or_that_flag():
    with pytest.raises(LiveError, match=r"would send the secret to login\.invalid in the clear"):
        Cluster.of("127.0.0.1:1", tls=True, **credentials("http://login.invalid/token"))
    assert Cluster.of("127.0.0.1:1", allow_cleartext_login=True, **credentials("http://login.invalid/token"))
    assert Cluster.of("127.0.0.1:1", **credentials("https://login.invalid/token"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"sasl": "oauthbearer"}, "needs either --sasl-token-url or --sasl-token-function"),
        (credentials("https://localhost/") | FUNCTION, "needs either"),
        (credentials("https://me:made-up@localhost/"), "with no login in it"),
        (credentials("https://made-up..invalid/"), "expected https://HOST/PATH"),
        (credentials("file:///made-up"), "expected https://HOST/PATH"),
        (credentials("https://localhost:made-up/"), "expected https://HOST/PATH"),
        (credentials("https://localhost/") | {"sasl_user": None}, "needs --sasl-user"),
        (PLAIN | {"sasl_scope": "kafka"}, "those are for OAUTHBEARER"),
        ({"sasl_token_function": "own_login:token"}, "--sasl: expected one of"),
        (FUNCTION | {"sasl_token_function": "made-up.token"}, "expected MODULE:FUNCTION"),
        (FUNCTION | {"sasl_token_function": "own_login:absent"}, "cannot import it"),
        (FUNCTION | {"sasl_token_function": "math:pi"}, "expected a function, not float"),
        (FUNCTION | {"sasl_extensions": "made-up"}, "expected NAME=VALUE"),
    ],
)
def test_a_mistake_in_the_flags_is_named_and_not_echoed(flags, message):
    with pytest.raises(LiveError, match=message) as raised:
        Cluster.of("127.0.0.1:1", **flags)
    assert "made-up" not in str(raised.value)


def test_one_token_serves_for_half_its_life_and_to_its_end_while_the_server_is_down(server, monkeypatch):
    tokens, start = provider(credentials(server.url)), time.time()

    def at(seconds):
        monkeypatch.setattr(oauth, "time", lambda: start + seconds)
        monkeypatch.setattr(oauth, "monotonic", lambda: start + seconds)

        async def many():
            return set(await asyncio.gather(*(tokens.token() for _ in range(20))))

        return asyncio.run(many())

    assert at(0) == at(29) == {server.issued[0]} and server.requests == 1
    assert at(31) == {server.issued[1]} and server.requests == 2
    server.reply = 503, "", {}
    assert at(90) == at(90.5) == {server.issued[1]} and server.requests == 3
    with pytest.raises(Unreachable, match="HTTP 503"):
        at(92)


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        ((400, {"error": "made-up"}, {}), Refused, "(HTTP 400)"),
        ((429, "made-up", {}), Unreachable, "is failing (HTTP 429)"),
        ((302, "", {"Location": "/elsewhere"}), Refused, "(HTTP 302)"),
        ((200, "<html>made-up", {}), Refused, "did not answer with a token"),
        ((200, ["made-up"], {}), Refused, "did not answer with a token"),
        ((200, {"access_token": "made-up", "expires_in": "soon"}, {}), Refused, "did not answer with"),
        ((200, {"access_token": "made-up", "expires_in": 0}, {}), Refused, "has expired"),
        ((200, {"access_token": "made-up\x01a=b"}, {}), Refused, "gave no token"),
    ],
)
def test_a_token_servers_failure_is_named_without_its_words(server, reply, kind, message):
    server.reply = reply
    error = failure(provider(credentials(server.url)))
    assert type(error) is kind and message in describe(error) and server.requests == 1


def test_a_wrong_secret_and_a_server_that_is_down(server, monkeypatch):
    monkeypatch.setenv("FIRSTTOUCH_SASL_PASSWORD", "made-up-but-wrong")
    assert "(HTTP 401, invalid_client)" in describe(failure(provider(credentials(server.url))))
    down = credentials(f"http://127.0.0.1:{free_port()}/?key=made-up")
    assert "(Connection refused)" in describe(failure(provider(down)))


@pytest.mark.parametrize("per_second", [1, 1000])
def test_a_function_gives_its_expiry_in_seconds_or_milliseconds(own, per_second):
    own.token = lambda: ("t", (time.time() + 900) * per_second)
    assert oauth.TokenFunction("own_login:token")().expires_at == pytest.approx(time.time() + 900, abs=60)


def test_a_function_may_be_async_and_give_a_bare_token(own):
    async def token():
        return "t\n"

    own.token = token
    assert asyncio.run(provider(FUNCTION).token()) == "t"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: {}["made-up"], f"raised KeyError at {__file__}, line"),
        (lambda: {"token": "made-up"}, "expected a token, or a token and its expiry"),
        (lambda: ("made-up", 900), "has expired"),
    ],
)
def test_a_functions_failure_is_named_without_its_words(own, function, message):
    own.token = function
    assert message in describe(failure(provider(FUNCTION)))
