"""TLS and SASL: the flags, checked and turned into aiokafka's options."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from firsttouch.connectors.kafka.client.oauth import ClientCredentials, TokenFunction, TokenProvider
from firsttouch.connectors.kafka.errors import LiveError

PASSWORD_VARIABLE = "FIRSTTOUCH_SASL_PASSWORD"
KEY_PASSWORD_VARIABLE = "FIRSTTOUCH_TLS_KEY_PASSWORD"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")

# SCRAM proves that it knows the password without sending it.
_SECRET_SENT = {"PLAIN": "the password", "OAUTHBEARER": "the token"}
_ALLOW = "On a network that you trust, pass --allow-cleartext-login"


@dataclass(frozen=True)
class SecurityFlags:
    """The flags that say how to connect, as they were given."""

    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    sasl: str | None = None
    sasl_user: str | None = None
    sasl_password_file: Path | None = None
    sasl_token_url: str | None = field(default=None, repr=False)
    sasl_scope: str | None = None
    sasl_token_function: str | None = None
    sasl_extensions: str | None = field(default=None, repr=False)
    allow_cleartext_login: bool = False


@dataclass(frozen=True)
class Security:
    """How each connection to a broker is protected and logs in."""

    options: dict[str, Any] = field(default_factory=dict, repr=False)
    """For aiokafka's clients and connections."""
    loopback_only: bool = False
    """A login would send its secret in the clear, so it must not leave this machine."""

    @classmethod
    def of(cls, flags: SecurityFlags) -> Self:
        options: dict[str, Any] = {}
        if tls := bool(flags.tls or flags.tls_ca or flags.tls_cert or flags.tls_key):
            options |= {"security_protocol": "SSL", "ssl_context": _tls_context(flags)}
        if any(value for name, value in vars(flags).items() if name.startswith("sasl")):
            options |= {"security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT", **_login(flags)}
        in_clear = not tls and options.get("sasl_mechanism") in _SECRET_SENT
        return cls(options, loopback_only=in_clear and not flags.allow_cleartext_login)

    @property
    def tokens(self) -> TokenProvider | None:
        return self.options.get("sasl_oauth_token_provider")

    def check_host(self, host: str) -> None:
        if self.loopback_only and not is_loopback(host):
            mechanism = self.options["sasl_mechanism"]
            raise LiveError(
                f"--sasl {mechanism} without TLS would send {_SECRET_SENT[mechanism]} to {host} in the "
                f"clear. Add --tls. {_ALLOW}"
            )


def is_loopback(host: str) -> bool:
    """By its spelling alone, since what a name resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


def _tls_context(flags: SecurityFlags) -> ssl.SSLContext:
    cert, key = flags.tls_cert, flags.tls_key
    if key and not cert:
        raise LiveError("--tls-key needs --tls-cert")
    try:
        context = ssl.create_default_context(cafile=flags.tls_ca)
    except OSError as error:
        raise LiveError(f"--tls-ca {flags.tls_ca}: cannot read PEM certificates ({error.strerror})") from None
    if cert:
        try:
            context.load_cert_chain(cert, key, password=lambda: os.environ.get(KEY_PASSWORD_VARIABLE, ""))
        except OSError as error:
            raise LiveError(
                f"--tls-cert {cert}: cannot read a PEM certificate and its key ({error.strerror}). "
                f"Give the key with --tls-key, and its password, if any, in {KEY_PASSWORD_VARIABLE}"
            ) from None
    return context


def _login(flags: SecurityFlags) -> dict[str, Any]:
    if (mechanism := (flags.sasl or "").upper()) not in MECHANISMS:
        raise LiveError(f"--sasl: expected one of {', '.join(MECHANISMS)}")
    if mechanism == "OAUTHBEARER":
        return {"sasl_mechanism": mechanism, "sasl_oauth_token_provider": _token_provider(flags)}
    if flags.sasl_token_url or flags.sasl_scope or flags.sasl_token_function or flags.sasl_extensions:
        raise LiveError(f"--sasl {mechanism} takes no token, scope or extensions; those are for OAUTHBEARER")
    user, password = _credentials(flags)
    return {"sasl_mechanism": mechanism, "sasl_plain_username": user, "sasl_plain_password": password}


def _credentials(flags: SecurityFlags) -> tuple[str, str]:
    if not flags.sasl_user:
        raise LiveError("--sasl needs --sasl-user")
    password = read_password("--sasl-password-file", flags.sasl_password_file, PASSWORD_VARIABLE)
    if not password:
        raise LiveError(f"--sasl needs a password, in {PASSWORD_VARIABLE} or in --sasl-password-file")
    return flags.sasl_user, password


def read_password(flag: str, path: Path | None, variable: str) -> str:
    """From the file if one is given, or else from the environment."""
    try:
        return path.read_text("utf-8-sig").rstrip("\n") if path else os.environ.get(variable, "")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
        raise LiveError(f"{flag} {path}: {cause}") from None


def _token_provider(flags: SecurityFlags) -> TokenProvider:
    extensions = _extensions(flags.sasl_extensions)
    if flags.sasl_token_function and not flags.sasl_token_url:
        return TokenProvider(TokenFunction(flags.sasl_token_function), extensions)
    if flags.sasl_token_function or not (url := flags.sasl_token_url):
        raise LiveError("--sasl OAUTHBEARER needs either --sasl-token-url or --sasl-token-function")
    check_url("--sasl-token-url", url, allow_cleartext=flags.allow_cleartext_login)
    # The brokers may have a private authority while the token server has a public one, or the same.
    tls = ssl.create_default_context()
    if flags.tls_ca:
        tls.load_verify_locations(flags.tls_ca)
    return TokenProvider(ClientCredentials(url, *_credentials(flags), flags.sasl_scope, tls), extensions)


def check_url(flag: str, url: str, *, allow_cleartext: bool) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.port != 0 and re.fullmatch(r"[!-~]+", url)
        host = (parts.hostname or "").encode("idna").decode() if usable else None
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https") or "@" in parts.netloc:
        # Not echoed: a URL may hold a password.
        raise LiveError(f"{flag}: expected https://HOST/PATH, with no login in it")
    if parts.scheme == "http" and not is_loopback(host) and not allow_cleartext:
        raise LiveError(f"{flag} would send the secret to {host} in the clear. Use https. {_ALLOW}")


def _extensions(text: str | None) -> dict[str, str]:
    pairs = [pair.strip() for pair in text.split(",")] if text else []
    # RFC 7628, section 3.1.
    if not all(re.fullmatch(r"(?!auth=)[A-Za-z]+=[ -~]+", pair) for pair in pairs):
        raise LiveError("--sasl-extensions: expected NAME=VALUE, or several with commas")
    return dict(pair.split("=", 1) for pair in pairs)
