import asyncio
import re

import ccxt.pro
import pytest

from firsttouch.connectors.feed.conventions import conventions_of
from firsttouch.connectors.feed.exchange import _redirected
from firsttouch.connectors.feed.instrument import Instrument
from firsttouch.connectors.feed.recording import Recording
from firsttouch.connectors.feed.rows import Gap, Row
from firsttouch.connectors.feed.sent_trades import SentTrades
from firsttouch.connectors.sources import ReadOptions, open_ticks
from firsttouch.connectors.storage.disk import OutputError
from firsttouch.engine.config.config import Config

DAY = 86_400 * 10**9


def trade(ts, size=1.0, id=None):
    return Row(ts, "A", price=10.0, size=size, side=1, id=id)


@pytest.mark.parametrize(
    ("exchange", "kind", "contract_size", "raw", "dollars"),
    [
        ("deribit", "inverse", 10, {"timestamp": 1, "price": 50_000, "amount": 300}, 300),
        ("deribit", "linear", 0.001, {"timestamp": 1, "price": 50_000, "amount": 0.004}, 200),
        ("deribit", "option", 1, {"timestamp": 1, "price": 0.05, "amount": 2}, 0.1),
        ("bybit", "inverse", 1, {"time": "1", "price": "50000", "size": "300"}, 300),
        ("bitget", "inverse", 1, {"ts": "1", "price": "50000", "size": "0.004"}, 200),
        ("xt", "linear", 0.0001, {"t": 1, "p": "50000", "a": "40"}, 200),
        ("gate", "linear", 0.0001, {"create_time": 1, "price": "50000", "size": -40}, 200),
        ("krakenfutures", "inverse", 1, {"time": "2024-01-02T00:00:00Z", "price": 50_000, "size": 300}, 300),
    ],
)
def test_dollar_volume_from_ccxts_own_parsers(exchange, kind, contract_size, raw, dollars):
    client = getattr(ccxt.pro, exchange)()
    market = client.safe_market_structure(
        {"id": "X", "symbol": "BTC/USD:X", "base": "BTC", "quote": "USD", "type": "swap", "spot": False}
        | {"contract": True, "contractSize": contract_size, "option": kind == "option"}
        | {"inverse": kind != "linear", "linear": kind == "linear"}
    )
    [row] = Instrument(market, "X", conventions_of(type(client))).trades([client.parse_trade(raw, market)])
    assert row.price * row.size == pytest.approx(dollars)


def test_coinbase_advanced_gives_the_aggressors_side():
    client = ccxt.pro.coinbase()
    raw = {"trade_id": "1", "price": "5", "size": "1", "side": "BUY", "time": "2024-01-02T00:00:00Z"}
    instrument = Instrument({"symbol": "BTC/USD"}, "X", conventions_of(type(client)))
    assert [row.side for row in instrument.trades([client.parse_trade(raw)])] == [-1]


@pytest.mark.parametrize("name", ["binance", "bybit", "coinbaseexchange", "kraken", "okx"])
def test_url_stands_in_for_every_address(name):
    urls = _redirected(getattr(ccxt.pro, name)().urls, "http://127.0.0.1:1")
    assert set(re.findall(r"'(\w+://[^/']+)", repr(urls))) == {"http://127.0.0.1:1", "ws://127.0.0.1:1"}


def test_a_source_that_sums_trades_up_adds_only_what_is_missing():
    sent = SentTrades()
    assert len(list(sent.unsent([trade(5, id="1"), trade(5, id="2")], "singly"))) == 2
    sent.restart("summed")
    summed = [trade(4, 9.0, "a"), trade(5, 3.0, "b"), trade(6, 2.0, "c")]
    assert [(row.ts, row.size) for row in sent.unsent(summed, "summed")] == [(5, 1.0), (6, 2.0)]
    sent.restart("singly")
    singles = [trade(5, id="3"), trade(6, id="4"), trade(6, id="5"), trade(6, id="6")]
    assert [row.id for row in sent.unsent(singles, "singly")] == ["6"]


def test_without_ids_equal_trades_count_and_a_snapshot_does_not():
    sent = SentTrades([trade(5), trade(5)])
    for count, new in [(3, 1), (3, 0), (5, 2)]:
        sent.restart("live")
        assert len(list(sent.unsent([trade(4), *[trade(5)] * count], "live"))) == new


def test_stored_trades_without_a_side_are_known_and_an_id_that_comes_again_later_is_new():
    sent = SentTrades([trade(5)._replace(side=0)])
    trades = [trade(5, id="0"), trade(DAY, id="0"), trade(DAY, id="0"), trade(DAY, 2.0, id="0")]
    assert list(sent.unsent(trades, "live")) == [trades[1], trades[3]]


def test_files_turn_over_at_midnight_and_one_cut_anywhere_gives_no_wrong_row(tmp_path):
    rows = [trade(20_000 * DAY + offset, 1.25) for offset in (-2, -1, 1, 2, 2)]
    recording = Recording(tmp_path)
    recording.folder_of("A").mkdir()
    asyncio.run(recording.send(rows))
    recording.note_gap(Gap("A", 1, 2, "no ticks are in this file"))
    before, last = sorted(tmp_path.glob("A/*"))
    assert (before.name, last.name) == ("2024-10-03.csv", "2024-10-04.csv")
    whole = last.read_bytes()
    for cut in range(1, len(whole.splitlines()[-1]) + 1, 3):
        last.write_bytes(whole[:-cut])
        batches = list(open_ticks(tmp_path, ReadOptions(), Config()))
        read = [row for b in batches for row in zip(b.ts.tolist(), b.price, b.size, strict=True)]
        assert read in ([(row.ts, 10.0, 1.25) for row in rows[:count]] for count in (4, 5))
        again = Recording(tmp_path)
        assert asyncio.run(again.last_trades("A", 2**62)) == rows[3:4]
        asyncio.run(again.send(rows[4:]))
        assert last.read_bytes() == whole


def test_somebody_elses_file_is_left_alone(tmp_path):
    (tmp_path / "A").mkdir()
    (file := tmp_path / "A" / "2024-01-02.csv").write_text("time,price\n1,2")
    with pytest.raises(OutputError, match="not as `firsttouch feed` writes it"):
        asyncio.run(Recording(tmp_path).last_trades("A", 2**62))
    assert file.read_text() == "time,price\n1,2"
