"""Whatever happens to the bytes, the readers give ticks, rejects or a clear error."""

import gzip
import io
import json
import random
import zipfile

import msgpack
import pandas as pd
import pytest

from firsttouch.connectors.config_file import load_config
from firsttouch.engine.errors import ConfigError, InputError
from support.sources import binance_trade, ns, read, read_messages, small_blocks

START = ns("2024-03-22")
FRAME = pd.DataFrame(
    {
        "ts": pd.to_datetime(range(START, START + 80 * 10**9, 10**9)),
        "symbol": ["A", "BB"] * 40,
        "price": 1.5,
        "size": 2,
    }
).assign(side="buy", trade_id=range(80))
CSV = FRAME.to_csv(index=False).encode()
MESSAGES = [
    {"stream": "a@trade", "data": binance_trade(1)},
    {
        "type": "match",
        "trade_id": 1,
        "side": "sell",
        "size": "2",
        "price": "1",
        "product_id": "A",
        "time": "2024-01-02T12:00:00Z",
    },
    {
        "table": "trade",
        "data": [
            {
                "timestamp": "2024-01-02T12:00:00Z",
                "symbol": "XBTUSD",
                "size": 2,
                "price": 1,
                "foreignNotional": 2,
            }
        ],
    },
    {
        "exchange": "BITMEX",
        "symbol": "A",
        "side": "buy",
        "amount": 2,
        "price": 1.5,
        "id": "x",
        "timestamp": 1704196800.5,
    },
    {"ts": START, "symbol": "A", "price": 1.5, "size": 2, "side": -1, "primary_side": 1},
    {"date": "22/03/2024", "time": "10:00:00 PM", "ticker": "A", "last": "1.5", "qty": 2},
]
ODD_VALUES = [
    None,
    True,
    -1,
    2**63,
    1e308,
    "",
    "NaN",
    "1e999",
    "9" * 400,
    "\0",
    "٣",
    "0:00",
    [],
    [[1]],
    {},
    {"data": 1},
]
SPLINTERS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"-",
    b":",
    b".",
    b"e9",
    b"9" * 25,
    b"[",
    b"{",
    b" ",
]


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), data)
    return buffer.getvalue()


def arrow():
    FRAME.to_feather(buffer := io.BytesIO(), compression="uncompressed")
    return buffer.getvalue()


FILES = {
    "csv": CSV,
    "european": FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S").encode(),
    "headerless": b"".join(b"%d,10.5,2,70,71,1704067200000,True,True\n" % row for row in range(80)),
    "gzip": gzip.compress(CSV, mtime=0),
    "zip": zipped(CSV),
    "parquet": FRAME.to_parquet(compression=None),
    "arrow": arrow(),
    "json lines": "\n".join(map(json.dumps, MESSAGES * 5)).encode(),
}


def damaged(data, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(len(data) + 1)
        if chance.random() < 0.5:
            data = data[:at] + chance.randbytes(1) + data[at + 1 :]
        else:
            data = data[:at] + chance.choice([*SPLINTERS, b""]) + data[at + chance.choice([0, 1, 7, 900]) :]
    return data


def with_odd_value(value, chance):
    if isinstance(value, dict) and value and chance.random() < 0.95:
        key = chance.choice(list(value))
        return value | {key: with_odd_value(value[key], chance)}
    return [with_odd_value(value[0], chance)] if isinstance(value, list) else chance.choice(ODD_VALUES)


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.slow
def test_a_damaged_file_gives_ticks_or_an_error_that_names_it(tmp_path, monkeypatch, kind):
    small_blocks(monkeypatch)
    chance, path, whole = random.Random(kind), tmp_path / "ticks", 0
    for _ in range(60):
        path.write_bytes(damaged(FILES[kind], chance))
        try:
            found = read(path, max_bad_share=1)
        except InputError as error:
            assert str(error).startswith((str(path), "none of the"))
        else:
            whole += 1
            assert all(reject.place.file == str(path) and reject.detail for reject in found.unread)
    assert whole or kind in ("gzip", "zip")


@pytest.mark.slow
def test_a_damaged_line_costs_only_itself(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    chance, path = random.Random(0), tmp_path / "a.csv"
    lines = FRAME.drop(columns="trade_id").to_csv(index=False).encode().splitlines()
    path.write_bytes(b"\n".join(lines))
    clean = read(path).rows
    for _ in range(150):
        row = chance.randrange(1, 81)
        path.write_bytes(
            b"\n".join([*lines[:row], damaged(lines[row], chance).replace(b"\n", b""), *lines[row + 1 :]])
        )
        found = read(path)
        others = [tick for tick, place in zip(found.rows, found.places, strict=True) if place.line != row + 1]
        assert others == clean[: row - 1] + clean[row:]


@pytest.mark.parametrize(
    "options", [{}, {"tz": "Asia/Tokyo", "time_unit": "ms"}, {"time_format": "%H:%M:%S %p"}]
)
@pytest.mark.slow
def test_damaged_messages_never_raise_or_vanish_and_read_alike_alone_or_together(options):
    chance, messages = random.Random(0), []
    for _ in range(500):
        pack = chance.choice([msgpack.packb, lambda message: json.dumps(message).encode()])
        message = chance.choice(MESSAGES)
        messages.append(
            damaged(pack(message), chance) if chance.random() < 0.5 else pack(with_odd_value(message, chance))
        )
    together = read_messages(messages, **options, columns="id=none,venue=none")
    alone = [read_messages([message], **options, columns="id=none,venue=none") for message in messages]
    assert all(found.rows or found.unread or found.skipped for found in alone)
    assert repr(together.rows) == repr([row for found in alone for row in found.rows])
    assert [r.reason for r in together.unread] == [r.reason for found in alone for r in found.unread]


def test_a_config_reads_as_people_save_it_and_a_damaged_one_is_refused_clearly(tmp_path):
    text = '[bars]\nkind = "volume"\nthreshold = 1500\n[symbols.SPY.barriers]\nhorizon = "15min"\n'
    (path := tmp_path / "config.toml").write_text(text)
    clean = load_config(path)
    for resaved in ("\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", "\r")):
        path.write_bytes(resaved.encode())
        assert load_config(path) == clean
    chance, refused = random.Random(0), 0
    for data in [
        text.encode("utf-16"),
        b"a = " + b"9" * 5000,
        *(damaged(text.encode(), chance) for _ in range(200)),
    ]:
        path.write_bytes(data)
        try:
            load_config(path)
        except ConfigError:
            refused += 1
    assert refused > 100
