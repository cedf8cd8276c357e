"""TLS and SASL, against a broker that demands them."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest

from firsttouch.connectors.kafka.client import security
from support.broker import Broker, free_port
from support.command_line import firsttouch
from support.live import BUSY, App, assert_same_results, tape

PASSWORD, KEY_PASSWORD = "made-up-s3cret", "made-up-k3y"
JAAS = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def secured(kafka_installed, tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("no openssl, which makes the test's certificate")
    folder = tmp_path_factory.mktemp("secured")
    cert, key, locked_key, store = (folder / f"{name}.pem" for name in ("cert", "key", "locked", "store"))
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    for command in (
        [*request.split(), "-keyout", key, "-out", cert],
        ["pkey", "-in", key, "-aes128", "-passout", f"pass:{KEY_PASSWORD}", "-out", locked_key],
    ):
        subprocess.run(["openssl", *command], check=True, capture_output=True)
    store.write_text(key.read_text() + cert.read_text())
    ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": cert,
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{JAAS}.scram.ScramLoginModule required;",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f'{JAAS}.plain.PlainLoginModule required user_quant="{PASSWORD}";'
        ),
    }
    options = [f"--listener={protocol}:{port}" for protocol, port in ports.items()]
    options += [f"--set={name}={value}" for name, value in settings.items()]
    with Broker(folder / "broker", *options, f"--scram=quant:{PASSWORD}") as broker:
        at = {protocol: ["--brokers", f"127.0.0.1:{port}"] for protocol, port in ports.items()}
        yield SimpleNamespace(
            broker=broker,
            at=at,
            cert=cert,
            ways={
                "scram": [
                    *at["SASL_SSL"],
                    "--tls-ca",
                    cert,
                    "--sasl",
                    "scram-sha-512",
                    "--sasl-user",
                    "quant",
                ],
                "plain": [*at["SASL_PLAINTEXT"], "--sasl", "PLAIN", "--sasl-user", "quant"],
                "mutual": [*at["SSL"], "--tls-ca", cert, "--tls-cert", cert, "--tls-key", locked_key],
            },
        )


@pytest.mark.parametrize("way", ["scram", "plain", "mutual"])
def test_all_commands_work_with_a_login_or_a_certificate_and_no_secret_is_kept(
    secured, way, tmp_path, monkeypatch
):
    monkeypatch.setenv("FIRSTTOUCH_TLS_KEY_PASSWORD", KEY_PASSWORD)
    ticks = tape(3000)
    with App(secured.broker, tmp_path) as app:
        app.connection = list(secured.ways[way])
        if way == "scram":
            (tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
            app.connection += ["--sasl-password-file", tmp_path / "password"]
        else:
            monkeypatch.setenv("FIRSTTOUCH_SASL_PASSWORD", PASSWORD)
        said = [app.publish(ticks), app.run(*BUSY, "--verbose"), app.command("tail", "bars", "--until-end")]

        assert_same_results(exported := app.export(), app.replay(ticks, *BUSY))
        assert len(said[2].out.splitlines()) == 10
        stored = [
            record.value
            for topic in ("state", "meta")
            for record in app.broker.consume(f"{app.name}.{topic}")
        ]
        everything = b"".join([repr(said).encode(), (exported / "run.json").read_bytes(), *stored])
        assert b"ticks_per_bar" in everything and b"made-up" not in everything


def refusal(*options):
    finished = firsttouch("run", *options)
    assert finished.code == 1 and "made-up" not in finished.err
    assert "Unreachable" not in finished.err and "Refused" not in finished.err
    return finished.err


@pytest.mark.parametrize("way", ["scram", "plain"])
def test_a_wrong_password_is_named_and_not_shown(secured, way, monkeypatch):
    monkeypatch.setenv("FIRSTTOUCH_SASL_PASSWORD", "made-up-but-wrong")
    assert "refused the login of 'quant': wrong user name or password" in refusal(*secured.ways[way])


def test_each_other_mistake_names_the_option_to_look_at(secured, monkeypatch):
    at, login = secured.at, ["--sasl", "SCRAM-SHA-256", "--sasl-user", "quant"]
    assert "needs a password, in FIRSTTOUCH_SASL_PASSWORD" in refusal(*secured.ways["plain"])
    assert "in FIRSTTOUCH_TLS_KEY_PASSWORD" in refusal(*secured.ways["mutual"])
    assert "its certificate is not trusted" in refusal(*at["SASL_SSL"], "--tls")
    assert "cannot read PEM certificates" in refusal(*at["SSL"], "--tls-ca", __file__)
    assert "whether it wants --tls" in refusal(*at["SSL"])
    assert "(--tls-cert)" in refusal(*at["SSL"], "--tls-ca", secured.cert)
    assert "(--sasl)" in refusal(*at["SASL_PLAINTEXT"])
    monkeypatch.setenv("FIRSTTOUCH_SASL_PASSWORD", PASSWORD)
    assert "does not offer SCRAM-SHA-256 logins" in refusal(*at["SASL_PLAINTEXT"], *login)


def test_no_password_is_sent_in_the_clear_to_a_broker_that_a_local_one_names(secured, monkeypatch):
    # As through a tunnel. So that all stays on loopback, the advertised 127.0.0.1 plays the far broker.
    monkeypatch.setattr(security, "is_loopback", lambda host: host == "localhost")
    monkeypatch.setenv("FIRSTTOUCH_SASL_PASSWORD", PASSWORD)
    tunnel = [option.replace("127.0.0.1", "localhost") for option in secured.ways["plain"]]
    assert "would send the password to 127.0.0.1 in the clear" in refusal(*tunnel)
    assert "no topic ticks" in refusal(*tunnel, "--allow-cleartext-login")
