"""OAUTHBEARER logins, on a broker that closes each connection when its token expires."""

import time

import pytest

from support.broker import Broker, free_port
from support.command_line import firsttouch
from support.live import BUSY, App, as_messages, assert_same_results, tape
from support.token_server import CLIENT, SECRET, TokenServer
from support.workers import wait_until

LIFETIME = 3
TOKEN_START = "eyJ"
OWN_TOKENS = f"""
import time
from support.token_server import unsigned_token

def as_for_msk():
    return unsigned_token({LIFETIME}), (time.time() + {LIFETIME}) * 1000
"""


@pytest.fixture(scope="module")
def oauth_broker(kafka_installed, tmp_path_factory):
    prefix = "listener.name.sasl_plaintext"
    settings = {
        f"{prefix}.sasl.enabled.mechanisms": "OAUTHBEARER",
        f"{prefix}.oauthbearer.connections.max.reauth.ms": 3_600_000,
        f"{prefix}.oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
        ),
    }
    options = [f"--listener=SASL_PLAINTEXT:{(port := free_port())}"]
    options += [f"--set={name}={value}" for name, value in settings.items()]
    with Broker(tmp_path_factory.mktemp("oauth"), *options) as broker:
        broker.login = ["--brokers", f"127.0.0.1:{port}", "--sasl", "oauthbearer"]
        yield broker


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "secret").write_text(SECRET + "\n")
    with TokenServer(LIFETIME) as server:
        login = ["--sasl-user", CLIENT, "--sasl-password-file", tmp_path / "secret"]
        server.flags = ["--sasl-token-url", server.url, *login]
        yield server


def test_a_worker_and_tail_outlive_their_tokens_and_the_token_server_and_keep_no_secret(
    oauth_broker, tokens, tmp_path
):
    ticks = tape(4000)
    with App(oauth_broker, tmp_path) as app:
        app.connection = [*oauth_broker.login, *tokens.flags, "--sasl-scope", "kafka"]
        app.connection += ["--sasl-extensions", "logicalCluster=lkc-1,identityPoolId=pool-1"]
        said = app.publish(ticks[:400]).err
        worker = app.start(*BUSY, "--verbose")
        worker.wait_for("ready at offset")
        follower = app.start_command("tail", "bars", "--app", app.name, "--from-start")

        def send(start):
            oauth_broker.produce(app.topic, as_messages(ticks[start : start + 400]))

        def caught_up(count):
            wait_until(lambda: worker.metric("firsttouch_ticks_total") == count, lambda: worker.output)
            wait_until(lambda: worker.metric("firsttouch_lag") == 0, lambda: worker.output)

        for start in range(400, 3200, 400):
            send(start)
            time.sleep(LIFETIME / 3)
        caught_up(3200)
        # The client's own log shows that the broker did close connections.
        assert "closed" in worker.output and worker.metric("firsttouch_failures_total") == 0, worker.output

        tokens.reply, before = (503, "down", {}), tokens.requests
        send(3200)
        worker.wait_for(r"the token server at \S+ is failing \(HTTP 503\)")
        time.sleep(1)
        assert tokens.requests - before < 60
        tokens.reply = None
        send(3600)
        caught_up(4000)
        bars = len(app.rows("bars"))
        wait_until(lambda: follower.output.count('"end_seq"') == bars, lambda: follower.output[-2000:])

        said += worker.get("/metrics")[1] + worker.get("/health")[1]
        assert worker.stop() == 0
        assert_same_results(exported := app.export(), app.replay(ticks, *BUSY))
        said += worker.output + follower.output + (exported / "run.json").read_text()
        for topic in ("state", "meta"):
            said += "".join(r.value.decode("latin-1") for r in oauth_broker.consume(f"{app.name}.{topic}"))
        assert "made-up" not in said and len(tokens.issued) > 8
        assert not [token for token in tokens.issued if token.split(".")[1] in said]


def test_a_token_function_of_ones_own(oauth_broker, tmp_path, monkeypatch):
    (tmp_path / "own_tokens.py").write_text(OWN_TOKENS)
    monkeypatch.chdir(tmp_path)
    ticks = tape(2000)
    with App(oauth_broker, tmp_path) as app:
        app.connection = [*oauth_broker.login, "--sasl-token-function", "own_tokens:as_for_msk"]
        app.publish(ticks[:1000])
        worker = app.start(*BUSY)
        worker.wait_for("ready at offset")
        time.sleep(LIFETIME)
        app.publish(ticks[1000:])
        wait_until(lambda: worker.metric("firsttouch_ticks_total") == 2000, lambda: worker.output)
        assert worker.stop() == 0 and TOKEN_START not in worker.output
        assert_same_results(app.export(), app.replay(ticks, *BUSY))


def test_a_token_that_the_broker_refuses_is_named_and_not_shown(oauth_broker, tokens):
    finished = firsttouch("run", *oauth_broker.login, *tokens.flags, "--sasl-scope", "other", "--verbose")
    assert finished.code == 1 and "refused the token. Check its issuer, audience and scope" in finished.err
    assert tokens.issued[0].startswith(TOKEN_START) and TOKEN_START not in finished.err
