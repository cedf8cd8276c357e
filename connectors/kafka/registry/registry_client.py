"""Confluent's Schema Registry API, which Apicurio, Karapace and Redpanda also serve."""

import base64
import json
import ssl
import time
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote

from firsttouch.connectors.kafka.client.oauth import opener_for_secrets
from firsttouch.connectors.kafka.client.security import check_url, read_password
from firsttouch.connectors.kafka.errors import LiveError, os_reason

PASSWORD_VARIABLE = "FIRSTTOUCH_SCHEMA_REGISTRY_PASSWORD"

_TIMEOUT_SECONDS = 5
_LARGEST_REPLY = 16 * 2**20
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
# A bare 404 may only mean that the URL is wrong.
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403


class RegistryUnavailable(LiveError):
    """The registry gave no answer that can be trusted. `will_pass` is false if a setting is wrong."""

    def __init__(self, message: str, *, will_pass: bool) -> None:
        super().__init__(message)
        self.will_pass = will_pass


class _SchemaRefused(LiveError):
    """The registry will not store a schema."""


class RegisteredSchema(NamedTuple):
    """A schema's text, with the texts that it refers to."""

    kind: str
    text: str
    referenced: list[str]


class RegistryClient:
    """Makes blocking requests to one registry."""

    def __init__(
        self,
        url: str,
        *,
        user: str | None = None,
        password_file: Path | None = None,
        tls_ca: Path | None = None,
        allow_cleartext_login: bool = False,
    ) -> None:
        logs_in = bool(user or password_file)
        check_url("--schema-registry", url, allow_cleartext=allow_cleartext_login or not logs_in)
        self._url = url.rstrip("/")
        self._name = f"the schema registry at {self._url}"
        self._headers = {"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE}
        if logs_in:
            self._headers["Authorization"] = _basic_login(user, password_file)
        tls = ssl.create_default_context()
        if tls_ca:
            try:
                tls.load_verify_locations(tls_ca)
            except OSError as error:
                raise LiveError(
                    f"--schema-registry-ca {tls_ca}: cannot read PEM certificates ({error.strerror})"
                ) from None
        self._opener = opener_for_secrets(url, tls)

    def schema(self, number: int) -> RegisteredSchema | None:
        """None if the registry says that it has no such id."""
        if number < 0 or (found := self._request(f"schemas/ids/{number}", "schema")) is None:
            return None
        referenced: dict[str, str] = {}
        self._add_references(found, referenced, set())
        return RegisteredSchema(found.get("schemaType") or "AVRO", found["schema"], list(referenced.values()))

    def _add_references(self, schema: dict[str, Any], texts: dict[str, str], asked: set[str]) -> None:
        for reference in schema.get("references") or ():
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in asked:
                asked.add(path)
                if found := self._request(f"{path}?deleted=true", "schema"):
                    self._add_references(found, texts, asked)
                    texts[path] = found["schema"]

    def register(self, subject: str, schema: str) -> int:
        """Gives the schema's id. It is looked up first, which needs no right to write."""
        path = f"subjects/{quote(subject, safe='')}"
        found = self._request(path, "id", schema)
        try:
            found = found or self._request(f"{path}/versions", "id", schema)
        except _SchemaRefused:
            # Apicurio also refuses the second of two workers that make a subject at the same moment.
            time.sleep(1)
            found = self._request(f"{path}/versions", "id", schema)
        if found is None:
            raise LiveError(f"{self._name} does not take a schema for the subject {subject}")
        return int(found["id"])

    def _request(self, path: str, wanted: str, schema: str | None = None) -> dict[str, Any] | None:
        """A reply that has the key `wanted`, or None if what was asked for does not exist."""
        body = None if schema is None else json.dumps({"schema": schema}).encode()
        status, reply = self._exchange(urllib.request.Request(f"{self._url}/{path}", body, self._headers))
        if status == 200 and wanted in reply:
            return reply
        if status == 404 and reply.get("error_code") in (_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA):
            return None
        if status in (409, 422) and schema is not None:
            reason = " ".join(str(reply.get("message")).split())
            raise _SchemaRefused(
                f"{self._name} refused the schema for {path} ({reason:.300}). Choose another name for the "
                "app or topic, or change that subject's compatibility"
            )
        if status >= 500 or status in (408, 429):
            raise RegistryUnavailable(f"{self._name} is failing (HTTP {status})", will_pass=True)
        if status in (401, 403):
            cause = (
                f"refused the login (HTTP {status}). Check --schema-registry-user, its password and rights"
            )
        else:
            cause = f"does not speak Confluent's API (HTTP {status}). Check the path in --schema-registry"
        raise RegistryUnavailable(f"{self._name} {cause}", will_pass=False)

    def _exchange(self, request: urllib.request.Request) -> tuple[int, dict[str, Any]]:
        try:
            try:
                response = self._opener.open(request, timeout=_TIMEOUT_SECONDS)
            except HTTPError as error:
                response = error
            with response:
                status, body = response.status, response.read(_LARGEST_REPLY)
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                problem = f"its certificate is not trusted ({cause.verify_message}); see --schema-registry-ca"
                raise RegistryUnavailable(f"{self._name}: {problem}", will_pass=False) from None
            reason = os_reason(cause) if isinstance(cause, OSError) else "not HTTP"
            raise RegistryUnavailable(f"cannot reach {self._name} ({reason})", will_pass=True) from None
        try:
            reply = json.loads(body)
        except ValueError:
            reply = None
        return status, reply if isinstance(reply, dict) else {}


def _basic_login(user: str | None, password_file: Path | None) -> str:
    password = read_password("--schema-registry-password-file", password_file, PASSWORD_VARIABLE)
    if not user or not password:
        raise LiveError(
            "a login to the schema registry needs --schema-registry-user, and a password in "
            f"{PASSWORD_VARIABLE} or in --schema-registry-password-file"
        )
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"
