"""Joins a page's HTML, CSS, scripts and data into one file that works offline."""

import base64
import gzip
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from plotly.offline import get_plotlyjs

from firsttouch.connectors.storage.disk import ensure_folder, explain_os_errors

MOST_BYTES = 15_000_000
SHARED_SCRIPTS = ("elements.js", "page.js", "times.js", "charts.js", "copy.js")

_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: value.tolist())


def pack(data: Any) -> str:
    """JSON, compressed and in base64, so that no text of the user's can close an HTML tag."""
    return base64.b64encode(gzip.compress(_ENCODER.encode(data), compresslevel=4, mtime=0)).decode()


def render(name: str, scripts: Sequence[str], index: Any, views: Sequence[str]) -> bytes:
    """`views` are packed one by one, so that the browser unpacks only the one that it shows."""
    parts = {
        "title": f"firsttouch {name}",
        "style": _asset("page.css"),
        "body": _asset(f"{name}.html"),
        "data": "\n".join(
            f'<script type="text/plain" class="packed">{one}</script>' for one in [pack(index), *views]
        ),
        "plotly": get_plotlyjs(),
        "script": "\n".join(map(_asset, [*SHARED_SCRIPTS, *scripts])),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], _asset("page.html")).encode()


def replace_file(path: Path, contents: bytes) -> None:
    """Writes beside `path` and renames, so that a failure leaves the earlier file whole."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    with explain_os_errors("write it", path), ensure_folder(path.parent):
        try:
            unfinished.write_bytes(contents)
            os.replace(unfinished, path)
        finally:
            with suppress(OSError):
                unfinished.unlink()


def _asset(name: str) -> str:
    return (files("firsttouch.report") / "assets" / name).read_text(encoding="utf-8")
