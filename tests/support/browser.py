"""Opens pages from disk in a headless browser, uses them as a reader would, and notes errors and requests."""

import base64
import gzip
import json
import re
import shutil
from contextlib import contextmanager

import pandas as pd
import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
# A change of size is seen only in the next frame, and the drawing that it starts must end too.
SETTLED = """async view => {
    const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const { body } = document, deadline = Date.now() + 100_000;
    do {
        await frame();
        if (Date.now() > deadline) throw Error("the page is still busy");
    } while (body.ariaBusy !== "false" || (view !== null && body.dataset.view !== String(view)));
}"""
# Plotly holds back a hover or a selection for up to 100 ms. A later timer always fires after its own.
THROTTLED = "() => new Promise(done => setTimeout(done, 150))"


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("no Chromium on the PATH, which the tests of the pages need")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield Chromium(browser)
        browser.close()


class Chromium:
    def __init__(self, browser):
        self._browser = browser

    def new_page(self):
        return ChromiumPage(self._browser.new_page(permissions=["clipboard-read", "clipboard-write"]))


class ChromiumPage:
    """The few things that a Tab needs of a browser. support.firefox has them too."""

    def __init__(self, page):
        self._page, self.problems = page, []
        self.close, self.run, self.move, self.press = (
            page.close,
            page.evaluate,
            page.mouse.move,
            page.keyboard.press,
        )

    def open(self, address):
        page, problems = self._page, self.problems
        page.on("console", lambda said: said.type in ("error", "warning") and problems.append(said.text))
        page.on("pageerror", lambda error: problems.append(f"{error}\n{error.stack}"))
        page.on("dialog", lambda dialog: (problems.append("a dialog opened"), dialog.dismiss()))
        page.on("request", lambda request: request.url != address and problems.append(request.url[:200]))
        page.goto(address, timeout=120_000)

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def mouse(self, *steps):
        for number, step in enumerate(steps):
            getattr(self._page.mouse, step)(click_count=1 + number // 2)

    def screenshot(self, path):
        self._page.screenshot(path=path)


class Tab:
    """One open page. Each action returns when the page has finished drawing."""

    def __init__(self, browser, path, width=1280, height=900):
        self.page = browser.new_page()
        self.run, self.problems = self.page.run, self.page.problems
        self.page.resize(width, height)
        self.page.open(path.resolve().as_uri())
        self.settle(0)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.page.close()

    def settle(self, view=None):
        self.run(SETTLED, view)

    def each(self, selector, function):
        return self.run(f"selector => [...document.querySelectorAll(selector)].map({function})", selector)

    def text(self, selector):
        return self.each(selector, "one => one.innerText")[0]

    def texts(self, selector):
        return self.each(selector, "one => one.textContent")

    def is_visible(self, selector):
        return any(self.each(selector, "one => one.checkVisibility()"))

    def rows(self, selector):
        """A table's cells, by the title of their row."""
        return {title: cells for title, *cells in self.cells(selector)}

    def cells(self, selector):
        return self.each(f"{selector} tbody tr", "row => [...row.cells].map(cell => cell.textContent)")

    def traces(self, chart):
        return self.each(f"#{chart}", "chart => JSON.parse(JSON.stringify(chart.data))")[0]

    def layout(self, chart):
        return self.each(f"#{chart}", "chart => JSON.parse(JSON.stringify(chart.layout))")[0]

    def boxes(self, selector):
        return self.each(selector, "one => one.getBoundingClientRect().toJSON()")

    def overflows(self):
        return self.run("() => document.documentElement.scrollWidth > innerWidth")

    def resize(self, width, height=900):
        self.page.resize(width, height)
        self.settle()

    def pick(self, number):
        self.select("#picker", self.texts("#picker option")[number])
        self.settle(number)

    def select(self, selector, text):
        choose = """([selector, text]) => {
            const list = document.querySelector(selector);
            [...list.options].find(option => option.textContent === text).selected = true;
            for (const event of ["input", "change"]) list.dispatchEvent(new Event(event, { bubbles: true }));
        }"""
        self.run(choose, [selector, text])
        self.settle()

    def fill(self, selector, text, *, enter=False):
        write = """([selector, text]) => {
            const field = Object.assign(document.querySelector(selector), { value: text });
            field.focus();
            field.dispatchEvent(new Event("input", { bubbles: true }));
        }"""
        self.run(write, [selector, text])
        if enter:
            self.page.press("Enter")
        self.settle()

    def point_at(self, selector, across=0.5, down=0.5):
        self.run("one => document.querySelector(one).scrollIntoView({ block: 'center' })", selector)
        box = self.boxes(selector)[0]
        self.page.move(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def point_in_chart(self, chart, x, y):
        """At these values of its axes. It waits for the tooltip."""
        axes = self.layout(chart)
        (left, right), (bottom, top) = axes["xaxis"]["range"], axes["yaxis"]["range"]
        self.point_at(f"#{chart} .nsewdrag", (x - left) / (right - left), (top - y) / (top - bottom))
        self.run(THROTTLED)

    def click(self, selector=None, times=1):
        """With no selector, where the pointer is."""
        if selector:
            self.point_at(selector)
        self.page.mouse(*["down", "up"] * times)
        self.settle()

    def drag(self, chart, start, end):
        self.point_at(f"#{chart} .nsewdrag", start)
        self.page.mouse("down")
        for across in ((start + end) / 2, end):
            self.point_at(f"#{chart} .nsewdrag", across)
        self.page.mouse("up")
        self.run(THROTTLED)
        self.settle()


def unpacked(path):
    """A page's index and its views, without a browser."""
    packed = re.findall(r'class="packed">([^<]*)<', path.read_text(encoding="utf-8"))
    index, *views = (json.loads(gzip.decompress(base64.b64decode(one))) for one in packed)
    return index, views


def signals_of(view):
    """The plain columns of a view's signals."""
    columns = view["series"]["signals"]
    return pd.DataFrame({name: columns[name] for name in columns.keys() - {"features", "remarks", "others"}})
