"""Databento's binary encoding, decoded by Databento's own package."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from firsttouch.connectors.sources.formats.lines import Readable
from firsttouch.connectors.sources.notes import Notes
from firsttouch.engine.errors import InputError

_SCHEMAS = {"mbp-0": "trades"} | {name: name for name in ("mbp-1", "mbp-10", "mbo", "bbo-1s", "bbo-1m")}
"""The schema of each type of record that has ticks. Of several in a live recording, the first is read."""
_LOOKED_FOR = ("", "symbol-mapping", *_SCHEMAS)
_RECORDS_LOOKED_AT = 100_000


class DbnAsCsv:
    """Presents a DBN stream as Databento's raw CSV, so that the CSV reader serves for both."""

    def __init__(self, head: bytes, stream: Readable, notes: Notes) -> None:
        try:
            import databento_dbn as dbn
        except ImportError:
            raise InputError(
                'DBN needs databento-dbn; in your clone of firsttouch, run: pip install ".[databento]"'
            ) from None
        with _decoding():
            # A live recording states no schema, and maps its symbols in records of their own.
            decoder, blocks, records = dbn.DBNDecoder(), [head], list[Any]()
            while blocks[-1]:
                decoder.write(blocks[-1])
                records += [one for one in decoder.decode() if str(getattr(one, "rtype", "")) in _LOOKED_FOR]
                if records and (records[0].schema or len(records) > _RECORDS_LOOKED_AT):
                    break
                blocks.append(stream.read(2**18))
        if not records:
            raise InputError("the DBN file is cut short")
        metadata, types = records[0], {str(one.rtype) for one in records[1:_RECORDS_LOOKED_AT]}
        first, *others = [schema for name, schema in _SCHEMAS.items() if name in types] or ["trades"]
        for schema in others:
            notes.add(f"Of the live recording, {first} was read, and not {{}}.", schema)
        self._head, self._stream, self._text = b"".join(blocks), stream, io.BytesIO()
        self._transcoder = dbn.Transcoder(
            self._text,
            dbn.Encoding("csv"),
            dbn.Compression("none"),
            pretty_px=False,
            pretty_ts=False,
            map_symbols=bool(metadata.mappings or "symbol-mapping" in types),
            schema=None if metadata.schema else dbn.Schema(first),
        )

    def read(self, size: int, /) -> bytes:
        while not self._text.tell():
            binary, self._head = self._head or self._stream.read(max(size // 2, 1)), b""
            if not binary:
                if self._transcoder.buffer():
                    raise InputError("the DBN file is cut short")
                break
            with _decoding():
                self._transcoder.write(binary)
                self._transcoder.flush()
        text = self._text.getvalue()
        self._text.seek(0)
        self._text.truncate()
        return text


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the Rust decoder is not an Exception.
        raise InputError(f"the DBN file is damaged ({str(error)[:200]!r})") from None
