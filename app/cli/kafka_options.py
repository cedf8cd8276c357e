"""The flags that say how to reach Kafka, for every command that does."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from firsttouch.connectors.kafka.registry.schema_registry import SchemaRegistry

AppName = Annotated[
    str,
    typer.Option(
        "--app", metavar="NAME", envvar="FIRSTTOUCH_APP", help="Names the topics APP.bars and so on."
    ),
]
Topic = Annotated[str, typer.Option("--topic", metavar="NAME", help="The topic of ticks.")]
Partitions = Annotated[
    int | None, typer.Option(min=1, max=10_000, metavar="N", help="For a new topic. Default: 1.")
]
OutFormat = Annotated[
    str | None, typer.Option(metavar="msgpack|json|avro", help="How rows are encoded. A new app: msgpack.")
]
Replicas = Annotated[
    int | None,
    typer.Option(
        min=1, max=100, metavar="N", help="Copies of each new topic. Default: 3, or all brokers if fewer."
    ),
]


def _flag(name: str, kind: Any, metavar: str | None, help: str, default: Any = None) -> inspect.Parameter:
    flag, variable = f"--{name.replace('_', '-')}", f"FIRSTTOUCH_{name.upper()}"
    option = typer.Option(flag, metavar=metavar, envvar=variable, show_envvar=False, help=help)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


_BROKERS = _flag("brokers", str, "HOST:PORT", "One broker, or several with commas.", inspect.Parameter.empty)
_SECURITY = [
    _flag("tls", bool, None, "Connect with TLS, trusting the system's authorities.", default=False),
    _flag("tls_ca", Path | None, "FILE", "Connect with TLS, trusting this PEM file."),
    _flag("tls_cert", Path | None, "FILE", "A PEM client certificate."),
    _flag("tls_key", Path | None, "FILE", "Its key. A password for it goes in FIRSTTOUCH_TLS_KEY_PASSWORD."),
    _flag("sasl", str | None, "MECHANISM", "Log in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."),
    _flag("sasl_user", str | None, "NAME", "The user to log in as, or the OAuth client id."),
    _flag("sasl_password_file", Path | None, "FILE", "Holds the password. Or set FIRSTTOUCH_SASL_PASSWORD."),
    _flag("sasl_token_url", str | None, "URL", "Gives OAuth tokens for that client id and password."),
    _flag("sasl_scope", str | None, "SCOPE", "The scope to ask it for."),
    _flag("sasl_token_function", str | None, "MODULE:FUNCTION", "Or your own function that gives a token."),
    _flag("sasl_extensions", str | None, "NAME=VALUE,...", "Sent to the broker with the token."),
    _flag("allow_cleartext_login", bool, None, "Send a password or token without TLS.", default=False),
]
_REGISTRY = [
    _flag("schema_registry", str | None, "URL", "Read Avro, and write it if asked, with this registry."),
    _flag("schema_registry_user", str | None, "NAME", "The user or API key to log in to it as."),
    _flag(
        "schema_registry_password_file", Path | None, "FILE", "Or set FIRSTTOUCH_SCHEMA_REGISTRY_PASSWORD."
    ),
    _flag("schema_registry_ca", Path | None, "FILE", "Also trust this PEM file for it."),
]


def with_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags to a typer command, which gets a Cluster as `cluster`.

    If that parameter has a default, --brokers may be left out.
    """

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        import logging

        from firsttouch.connectors.kafka.client.cluster import Cluster

        # aiokafka logs each retry as an error, and at DEBUG the bytes of a login.
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
        security = {flag.name: arguments.pop(flag.name) for flag in _SECURITY}
        brokers = arguments.pop("brokers")
        cluster = None if brokers is None else Cluster.of(brokers, **security)
        registry = [arguments.pop(flag.name) for flag in _REGISTRY]
        if cluster and any(registry):
            cluster.registry = _schema_registry(*registry, cleartext=security["allow_cleartext_login"])
        command(cluster=cluster, **arguments)

    own = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(command).parameters.items()
        if name != "cluster"
    ]
    default = inspect.signature(command).parameters["cluster"].default
    parameters = [_BROKERS.replace(default=default), *own, *_SECURITY, *_REGISTRY]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _schema_registry(
    url: str | None, user: str | None, password_file: Path | None, ca: Path | None, *, cleartext: bool
) -> "SchemaRegistry":
    from importlib.util import find_spec

    from firsttouch.connectors.kafka.errors import LiveError
    from firsttouch.connectors.kafka.registry.registry_client import RegistryClient

    if not url:
        raise LiveError("a schema registry's login or authority needs --schema-registry")
    client = RegistryClient(
        url, user=user, password_file=password_file, tls_ca=ca, allow_cleartext_login=cleartext
    )
    if not find_spec("fastavro"):
        raise LiveError(
            '--schema-registry needs fastavro; in your clone of firsttouch, run: pip install ".[avro]"'
        )
    from firsttouch.connectors.kafka.registry.schema_registry import SchemaRegistry

    return SchemaRegistry(client)


def choice(flag: str, value: str, choices: tuple[str, ...]) -> Any:
    from firsttouch.engine.errors import ConfigError, nearest

    if value not in choices:
        raise ConfigError(
            f"{flag} {value!r:.80}: expected {'|'.join(choices)}; the nearest is {nearest(value, choices)}"
        )
    return value


def row_format(out_format: str | None, cluster: Any) -> Any:
    from firsttouch.engine.errors import ConfigError

    if out_format == "avro" and not cluster.registry:
        raise ConfigError("--out-format avro needs --schema-registry")
    return choice("--out-format", out_format, ("msgpack", "json", "avro")) if out_format else None


def seconds(flag: str, text: str, least: float = 0) -> float:
    from firsttouch.engine.config.durations import SECOND, parse_duration
    from firsttouch.engine.errors import ConfigError

    try:
        value = 0 if text == "0" else parse_duration(text) / SECOND
    except ValueError as error:
        raise ConfigError(f"{flag} {text!r:.80}: {error}") from None
    if value < least:
        raise ConfigError(f"{flag} {text}: expected at least {least:g}s")
    return value
