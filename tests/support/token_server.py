"""An OAuth 2 token server on loopback. Kafka's default OAUTHBEARER validator accepts its unsigned tokens."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

CLIENT, SECRET = "quant:1", "made-up s3cret/+&"


def unsigned_token(seconds, scope="kafka"):
    now = time.time()
    parts = {"alg": "none"}, {"sub": "quant", "scope": scope, "iat": now - 1, "exp": now + seconds}
    return "".join(base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts)


class TokenServer(ThreadingHTTPServer):
    """Set `reply` to a status, a body and headers to make it misbehave."""

    def __init__(self, lifetime=60):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.lifetime = lifetime
        self.issued = []
        self.requests = 0
        self.reply = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests += 1
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        status, body, headers = self.server.reply or self._grant(form)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else json.dumps(body).encode())

    do_GET = do_POST

    def _grant(self, form):
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if [*map(unquote_plus, login.split(":"))] != [CLIENT, SECRET]:
            return 401, {"error": "invalid_client", "error_description": f"{login} is wrong"}, {}
        if form["grant_type"] != ["client_credentials"]:
            return 400, {"error": "unsupported_grant_type"}, {}
        self.server.issued.append(token := unsigned_token(self.server.lifetime, *form.get("scope", ["none"])))
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.server.lifetime}, {}

    def log_message(self, *_):
        pass
