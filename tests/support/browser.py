"""Opens pages from disk in headless Chromium, and notes every error and request."""

import base64
import gzip
import json
import re
import shutil
from contextlib import contextmanager

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("no Chromium on the PATH, which the tests of the pages need")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


class Tab:
    def __init__(self, browser, path, width=1280, height=900):
        self.page = page = browser.new_page(viewport={"width": width, "height": height})
        self.problems = problems = []
        address = path.resolve().as_uri()
        page.on("console", lambda said: said.type in ("error", "warning") and problems.append(said.text))
        page.on("pageerror", lambda error: problems.append(f"{error}\n{error.stack}"))
        page.on("dialog", lambda dialog: (problems.append("a dialog opened"), dialog.dismiss()))
        page.on("request", lambda request: request.url != address and problems.append(request.url[:200]))
        page.goto(address)
        self._wait_for(0)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.page.close()

    def pick(self, number):
        self.page.select_option("#picker", index=number)
        self._wait_for(number)

    def text(self, selector):
        return self.page.inner_text(selector)

    def rows(self, selector):
        """A table's cells, by the title of their row."""
        read = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        return {
            title: cells for title, *cells in self.page.eval_on_selector_all(f"{selector} tbody tr", read)
        }

    def traces(self, chart):
        return self.page.evaluate("id => JSON.parse(JSON.stringify(document.getElementById(id).data))", chart)

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")

    def _wait_for(self, view):
        self.page.wait_for_selector(f'body[data-view="{view}"][aria-busy="false"]', timeout=120_000)


def unpacked(path):
    """A page's index and its views, without a browser."""
    packed = re.findall(r'class="packed">([^<]*)<', path.read_text(encoding="utf-8"))
    index, *views = (json.loads(gzip.decompress(base64.b64decode(one))) for one in packed)
    return index, views
