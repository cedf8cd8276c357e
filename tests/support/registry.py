"""A real schema registry for tests, and a gateway in front of it that can go away or ask for a login."""

import base64
import http.client
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import fastavro

from support.broker import ROOT, free_port
from support.workers import wait_until

TOOL = [sys.executable, str(ROOT / "tools" / "schema-registry")]
API = "/apis/ccompat/v6"
JSON = {"Content-Type": "application/vnd.schemaregistry.v1+json"}


class Registry:
    """tools/schema-registry on a free port. Its methods use none of our own code."""

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}{API}"
        self._log = folder / "registry.log"

    def __enter__(self):
        with self._log.open("w") as output:
            self._process = subprocess.Popen([*TOOL, "--port", str(self.port)], stdout=output, stderr=output)
        try:
            wait_until(
                lambda: "Listening on" in self._log.read_text() or self._process.poll(), self._log.read_text
            )
            assert self._process.poll() is None, self._log.read_text()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def exchange(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request(method, path, body, JSON)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method, path, **body):
        status, reply = self.exchange(method, f"{API}/{path}", json.dumps(body) if body else None)
        assert status == 200, reply
        return json.loads(reply)

    def register(self, subject, schema, **more):
        return self.call("POST", f"subjects/{subject}/versions", schema=json.dumps(schema), **more)["id"]

    def schema_of(self, message):
        return json.loads(self.call("GET", f"schemas/ids/{int.from_bytes(message[1:5])}")["schema"])


def avro_message(number, schema, record):
    body = BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return b"\0" + number.to_bytes(4) + body.getvalue()


class Gateway:
    """Passes requests on to the registry while it is open. Apicurio's own logins need a Keycloak server."""

    def __init__(self, registry, login=None):
        self._address = ("127.0.0.1", free_port())
        self.url = f"http://127.0.0.1:{self._address[1]}{API}"
        self._server = None
        expected = login and f"Basic {base64.b64encode(login.encode()).decode()}"

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                is_let_in = self.headers.get("Authorization") == expected
                status, reply = registry.exchange(self.command, self.path, body) if is_let_in else (401, b"")
                self.send_response(status)
                self.end_headers()
                self.wfile.write(reply)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self._handler = Handler

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def open(self):
        self._server = ThreadingHTTPServer(self._address, self._handler)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
