"""A config file that a command suggests. The command replaces it only while nobody has edited it."""

import tempfile
import textwrap
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from firsttouch.config_text import commented_toml
from firsttouch.connectors.storage.disk import OutputError, ensure_folder, explain_os_errors
from firsttouch.engine.config.config import Config
from firsttouch.report.page import replace_file
from firsttouch.terminal import printable


class SuggestedConfig(NamedTuple):
    """Where the file is, and which command writes it. Its first line holds a checksum of the rest."""

    path: Path
    command: str

    def require_writable(self) -> None:
        """Fails before the long work, and keeps a config that the user wrote or edited."""
        folder = self.path.parent
        with explain_os_errors("write there", folder), ensure_folder(folder):
            tempfile.TemporaryFile(dir=folder).close()
            if self.path.exists():
                contents = self.path.read_bytes()
                if contents != self._signed(contents.partition(b"\n")[2]):
                    raise OutputError(
                        f"{self.path}: was written or edited by hand, and would be replaced; "
                        "move it, or choose another --out"
                    )

    def write(self, config: Config, paragraphs: Iterable[str]) -> None:
        """The paragraphs head it as comments."""
        comments = [line for one in paragraphs for line in ["", *textwrap.wrap(printable(one), 100)]]
        header = "\n".join(f"# {line}".rstrip() for line in comments[1:])
        replace_file(self.path, self._signed(f"{header}\n\n{commented_toml(config)}".encode()))

    def _signed(self, toml: bytes) -> bytes:
        return (
            f"# Suggested by firsttouch {self.command} (checksum {zlib.crc32(toml):08x}).\n".encode() + toml
        )
