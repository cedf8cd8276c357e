"""Drives headless Firefox over WebDriver BiDi, which it speaks itself, so no driver program is needed.

Playwright's own BiDi client sends commands that Firefox ESR does not know.
"""

import base64
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

# With the first no name is looked up, so neither a page nor Firefox's own services can reach a host.
# The second lets a test read the clipboard with no prompt.
PREFERENCES = ["network.dns.disabled", "dom.events.testing.asyncClipboard"]
LISTENING = "WebDriver BiDi listening on "
KEYS = {"Enter": "\ue007"}


@contextmanager
def firefox():
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        pytest.skip("no Firefox on the PATH, which the tests of the pages need")
    from websockets.sync.client import connect

    with tempfile.TemporaryDirectory() as profile:
        Path(profile, "user.js").write_text("".join(f'user_pref("{name}", true);\n' for name in PREFERENCES))
        command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | {"HOME": profile}, **output) as process:
            try:
                line = next(line for line in process.stderr if line.startswith(LISTENING))
                address = f"{line.removeprefix(LISTENING).strip()}/session"
                with connect(address, proxy=None, max_size=None, ping_interval=None) as socket:
                    session = Firefox(socket)
                    yield session
                    session.send("browser.close")
                process.communicate(timeout=60)
            finally:
                process.kill()


class Firefox:
    """One session. Events are handed to the page that they came from."""

    def __init__(self, socket):
        self._socket, self._ids, self.problems = socket, itertools.count(1), {}
        self.send("session.new", capabilities={})
        events = ["log.entryAdded", "network.beforeRequestSent", "browsingContext.userPromptOpened"]
        self.send("session.subscribe", events=events)

    def new_page(self):
        return FirefoxPage(self)

    def send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=120))).get("id") != number:
            self._note(message["method"], message["params"])
        assert message["type"] == "success", message
        return message["result"]

    def _note(self, event, details):
        problems = self.problems.get(details.get("source", details).get("context"), [])
        if event == "browsingContext.userPromptOpened":
            problems.append("a dialog opened")
        elif event == "log.entryAdded" and details["level"] in ("warn", "error"):
            problems.append(details["text"])
        elif event == "network.beforeRequestSent" and not details["navigation"]:
            url = details["request"]["url"]
            problems += [url[:200]] * (not url.startswith("data:"))


class FirefoxPage:
    """The same few things that support.browser.ChromiumPage does."""

    def __init__(self, browser):
        self._browser = browser
        self._context = browser.send("browsingContext.create", type="window")["context"]
        self.problems = browser.problems[self._context] = []

    def open(self, address):
        self._send("browsingContext.navigate", url=address, wait="complete")

    def close(self):
        self._send("browsingContext.close")

    def resize(self, width, height):
        self._send("browsingContext.setViewport", viewport={"width": width, "height": height})

    def run(self, function, argument=None):
        script = f"(async () => JSON.stringify(await ({function})({json.dumps(argument)}) ?? null))()"
        target = {"context": self._context}
        found = self._browser.send(
            "script.evaluate", expression=script, target=target, awaitPromise=True, userActivation=True
        )
        assert found["type"] == "success", found["exceptionDetails"]["text"]
        return json.loads(found["result"]["value"])

    def move(self, x, y):
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)})

    def mouse(self, *steps):
        self._act("pointer", *({"type": f"pointer{step.capitalize()}", "button": 0} for step in steps))

    def press(self, key):
        self._act("key", *({"type": step, "value": KEYS.get(key, key)} for step in ("keyDown", "keyUp")))

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self._send("browsingContext.captureScreenshot")["data"]))

    def _act(self, device, *actions):
        self._send("input.performActions", actions=[{"type": device, "id": device, "actions": actions}])

    def _send(self, method, **params):
        return self._browser.send(method, context=self._context, **params)
