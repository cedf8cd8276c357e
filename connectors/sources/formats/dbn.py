"""Databento's binary encoding, decoded by Databento's own package."""

import io

from firsttouch.connectors.sources.formats.lines import Readable
from firsttouch.engine.errors import InputError


class DbnAsCsv:
    """Presents a DBN stream as Databento's raw CSV, so that the CSV reader serves for both."""

    def __init__(self, head: bytes, stream: Readable) -> None:
        try:
            import databento_dbn as dbn
        except ImportError:
            raise InputError("DBN needs Databento's package: pip install 'firsttouch[databento]'") from None
        self._head, self._stream, self._text = head, stream, io.BytesIO()
        self._transcoder = dbn.Transcoder(
            self._text, dbn.Encoding("csv"), dbn.Compression("none"), pretty_px=False, pretty_ts=False
        )

    def read(self, size: int, /) -> bytes:
        while not self._text.tell():
            binary, self._head = self._head or self._stream.read(max(size // 2, 1)), b""
            if not binary:
                if self._transcoder.buffer():
                    raise InputError("the DBN file is cut short")
                break
            try:
                self._transcoder.write(binary)
                self._transcoder.flush()
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # A panic in the Rust decoder is not an Exception.
                raise InputError(f"the DBN file is damaged ({str(error)[:200]!r})") from None
        text = self._text.getvalue()
        self._text.seek(0)
        self._text.truncate()
        return text
