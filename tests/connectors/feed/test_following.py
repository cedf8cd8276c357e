"""The real ccxt against the loopback exchange."""

import json
import logging
import time

import pandas as pd
import pytest

from support.exchange import START, Binance, Coinbase, Kraken, LoopbackExchange, Okx, Trade
from support.feeds import Recorder, as_sent, gaps, made_up, recorded, recorded_trades
from support.workers import wait_until

pytestmark = pytest.mark.slow

MARKETS = {
    "binance": (Binance(), "BTC/USDT", "BTCUSDT"),
    "coinbase": (Coinbase(), "BTC/USD", "BTC-USD"),
    "kraken": (Kraken(), "BTC/USD", "BTC/USD"),
}


def within_a_run(trades, start):
    """A place between two trades that differ only in their ids."""
    return next(n for n in range(start, len(trades)) if trades[n][2:] == trades[n - 1][2:])


def ms_of(gap):
    return [pd.Timestamp(gap[key]).value // 10**6 for key in ("after", "before")]


@pytest.mark.parametrize("snapshot", [0, 40])
@pytest.mark.parametrize("name", MARKETS)
def test_each_trade_is_sent_once_through_a_burst_a_drop_and_a_restart(name, snapshot, tmp_path):
    dialect, symbol, market = MARKETS[name]
    trades = made_up(5500, market)
    # The burst is larger than ccxt's cache, and the first gap than two pages of history.
    a, b, c, d, e = (within_a_run(trades, start) for start in (2200, 4900, 5000, 5010, 5300))
    with LoopbackExchange(dialect) as server:
        server.snapshot = snapshot
        with Recorder(server, tmp_path, symbol, quotes=False) as recorder:
            server.wait_for_listener(market)
            server.trade(trades[:a])
            recorder.wait_for(a)
            for start, stop, end in [(a, b, c), (c, d, d + 5)]:
                server.drop(missed=trades[start:stop])
                server.wait_for_listener(market)
                server.trade(trades[stop:end])
                recorder.wait_for(end)
        server.drop(missed=trades[d + 5 : e])
        with Recorder(server, tmp_path, symbol, quotes=False) as recorder:
            server.wait_for_listener(market)
            server.trade(trades[e:])
            recorder.wait_for(len(trades) - d - 5)
    assert recorded_trades(tmp_path) == as_sent(trades)
    assert not gaps(tmp_path)


def test_a_silent_stall_is_mended_and_nothing_runs_ahead_of_the_missing_trades(binance, tmp_path, caplog):
    btc, eth = made_up(600), made_up(600, "ETHUSDT", seed=1)
    with Recorder(binance, tmp_path, "BTC/USDT", "ETH/USDT") as recorder:
        for market in ("BTCUSDT", "ETHUSDT"):
            binance.wait_for_listener(market)
        binance.wait_for_listener("BTCUSDT", "quotes")
        binance.trade(btc[:100] + eth[:100])
        recorder.wait_for(200)
        binance.stall()
        binance.trade(btc[100:] + eth[100:])
        binance.now += 600_000
        binance.quote("BTCUSDT", 1.0, 2.0, binance.now)
        recorder.wait_for(1200)
        recorder.wait_for(2, "clock")
    assert "the websocket has stalled" in caplog.text
    for name, trades in [("BTC/USDT@binance", btc), ("ETH/USDT@binance", eth)]:
        assert recorded_trades(tmp_path, name) == as_sent(trades)
        assert recorded(tmp_path).query("symbol == @name")["ts"].is_monotonic_increasing


def test_clock_rows_keep_the_exchanges_time_and_stop_while_it_cannot_vouch(binance, tmp_path, caplog):
    trades = made_up(10)
    with Recorder(binance, tmp_path, "BTC/USDT", quotes=False, heartbeat=0.1) as recorder:
        binance.wait_for_listener("BTCUSDT")
        binance.trade(trades)
        binance.now = START + 60_000
        recorder.wait_for(1, "clock")
        binance.history_status = 503
        wait_until(lambda: "no clock rows while its history fails" in caplog.text, "the warning")
        binance.now = START + 120_000
        wait_until(lambda: "no sign of BTC/USDT" in caplog.text, "a reconnection")
    # The local clock is years ahead of this exchange's.
    assert recorded(tmp_path, "clock")["ts"].tolist() == [(START + 59_000) * 10**6]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("down", "history failed with"), ("shallow", "does not have them"), ("long", "older than --max-fill")],
)
@pytest.mark.parametrize("name", MARKETS)
def test_a_gap_that_cannot_be_filled_is_reported_with_its_ends(name, fault, cause, tmp_path, caplog):
    dialect, symbol, market = MARKETS[name]
    trades = made_up(3000, market)
    with (
        LoopbackExchange(dialect) as server,
        Recorder(
            server, tmp_path, symbol, quotes=False, max_fill=50 if fault == "long" else 3600
        ) as recorder,
    ):
        server.wait_for_listener(market)
        server.trade(trades[:100])
        recorder.wait_for(100)
        server.history_status = 503 if fault == "down" else 200
        server.history_depth = 500 if fault == "shallow" else None
        server.drop(missed=trades[100:2900])
        server.wait_for_listener(market)
        server.trade(trades[2900:])
        wait_until(lambda: recorded_trades(tmp_path)[-3:] == as_sent(trades[-3:]), "the last trades")
    sent = recorded_trades(tmp_path)
    resumed = len(trades) - (len(sent) - 100)
    assert 100 < resumed <= 2900 and (resumed == 2900) == (fault == "down")
    assert sent == as_sent(trades[:100] + trades[resumed:])
    [gap] = gaps(tmp_path)
    assert ms_of(gap) == [trades[99].ms, trades[resumed].ms] and cause in gap["cause"]
    assert f"GAP in {symbol}@" in caplog.text


def test_a_message_that_ccxt_chokes_on_or_a_wrong_stamp_loses_no_trade(coinbase, tmp_path):
    trades = made_up(30, "BTC-USD")
    with Recorder(coinbase, tmp_path, "BTC/USD", quotes=False) as recorder:
        coinbase.wait_for_listener("BTC-USD")
        coinbase.trade(trades[:10])
        in_a_year = trades[0]._replace(id=99, ms=int(time.time() + 3e7) * 1000)
        coinbase.send("BTC-USD", coinbase.dialect.trade(in_a_year))
        recorder.wait_for(10)
        coinbase.send("BTC-USD", coinbase.dialect.trade(trades[0]._replace(market="NO-SUCH")))
        coinbase.trade(trades[10:])
        recorder.wait_for(30)
    assert recorded_trades(tmp_path) == as_sent(trades)
    assert recorder.feed.counts["left_out"] == 1


@pytest.mark.parametrize(
    ("dialect", "symbol", "market", "dollars"),
    [
        (Binance(), "BTC/USDT:USDT", "BTCUSDT", lambda t: t.amount * t.price),
        (Binance(), "BTCUSD_PERP", "BTCUSD_PERP", lambda t: t.amount * 100),
        (Okx(), "BTC/USDT:USDT", "BTC-USDT-SWAP", lambda t: t.amount * 0.01 * t.price),
        (Okx(), "BTC/USD:BTC", "BTC-USD-SWAP", lambda t: t.amount * 100),
    ],
)
def test_dollar_volume_is_right_live_and_from_the_history(dialect, symbol, market, dollars, tmp_path):
    trades = made_up(400, market)
    with LoopbackExchange(dialect) as server, Recorder(server, tmp_path, symbol, quotes=False) as recorder:
        server.wait_for_listener(market)
        server.trade(trades[: (cut := within_a_run(trades, 20))])
        recorder.wait_for(cut)
        server.drop(missed=trades[cut:])
        recorder.wait_for(400)
    rows = recorded(tmp_path, "trade")
    assert (rows["price"] * rows["size"]).tolist() == pytest.approx(list(map(dollars, trades)), rel=1e-12)
    assert rows["side"].tolist() == [trade.side for trade in trades]
    assert not gaps(tmp_path)


@pytest.mark.parametrize("name", MARKETS)
def test_quotes_stand_among_the_trades_and_none_from_before_a_gap_stands_in_it(name, tmp_path):
    dialect, symbol, market = MARKETS[name]
    first, second, missed = (Trade(market, n, START + n * 100_000, 10.0, 1.0, 1) for n in (1, 2, 3))
    with LoopbackExchange(dialect) as server, Recorder(server, tmp_path, symbol, heartbeat=1) as recorder:
        server.wait_for_listener(market)
        server.wait_for_listener(market, "quotes")
        server.trade([first])
        recorder.wait_for(1)
        for bid in (9.7, 9.8, 9.9):
            server.quote(market, bid, 10.1, first.ms + 5)
        server.now += 50_000
        recorder.wait_for(3, "quote")
        server.trade([second])
        recorder.wait_for(2)
        server.drop(missed=[missed])
        recorder.wait_for(3)
    rows = recorded(tmp_path).query("kind != 'clock'")
    assert rows["bid"].fillna(-1).tolist() == [-1, 9.7, 9.8, 9.9, -1, 0, -1]
    assert rows["ts"].is_monotonic_increasing


def test_missing_quotes_are_said_once_and_the_trades_go_on(coinbase, tmp_path, caplog):
    coinbase.refused.add("quotes")
    trades = made_up(50, "BTC-USD")
    with Recorder(coinbase, tmp_path, "BTC/USD") as recorder:
        wait_until(lambda: "no quotes for now" in caplog.text, "the warning")
        coinbase.wait_for_listener("BTC-USD")
        coinbase.trade(trades)
        recorder.wait_for(50)
    assert recorded_trades(tmp_path) == as_sent(trades)
    assert caplog.text.count("no quotes for now") == 1


def test_one_symbol_without_quotes_is_named_while_another_has_them(coinbase, tmp_path, caplog):
    def is_said():
        coinbase.now += 1
        coinbase.quote("BTC-USD", 1.0, 2.0, coinbase.now)
        return "ETH/USD@coinbaseexchange: no quotes for now (none has come)" in caplog.text

    with Recorder(coinbase, tmp_path, "BTC/USD", "ETH/USD", heartbeat=0.1):
        wait_until(is_said, "the warning")


def test_silent_channels_of_quotes_give_way_to_the_order_book(tmp_path):
    sides = {"bids": [{"price": 9, "qty": 1}, {"price": 8, "qty": 1}], "asks": [{"price": 11, "qty": 1}]}
    book = {"channel": "book", "type": "snapshot", "data": [{"symbol": "BTC/USD", **sides}]}

    def has_quote():
        server.send("BTC/USD", book, "book")
        server.now += 2000
        return recorder.feed.counts["quote"]

    with (
        LoopbackExchange(Kraken()) as server,
        Recorder(server, tmp_path, "BTC/USD", heartbeat=0.1) as recorder,
    ):
        server.wait_for_listener("BTC/USD")
        server.trade(made_up(1, "BTC/USD"))
        wait_until(has_quote, "a quote")
    assert recorded(tmp_path, "quote")[["bid", "ask"]].iloc[0].tolist() == [9, 11]


def test_the_pauses_between_failed_connections_grow(coinbase, tmp_path, caplog):
    coinbase.refused.add("trades")
    with caplog.at_level(logging.WARNING), Recorder(coinbase, tmp_path, "BTC/USD", quotes=False):
        wait_until(lambda: caplog.text.count("reconnecting") >= 4, "four tries")
    pauses = [record.args[-1] for record in caplog.records if "reconnecting" in record.msg]
    assert pauses == sorted(pauses) and pauses[3] > 5 * pauses[0]


def _binance_trade(message):
    d = message["data"]
    return Trade(d["s"], d.get("t", d.get("a")), d["T"], float(d["p"]), float(d["q"]), -1 if d["m"] else 1)


def _coinbase_trade(d):
    ms, side = pd.Timestamp(d["time"]).value // 10**6, 1 if d["side"] == "sell" else -1
    return Trade(d["product_id"], d["trade_id"], ms, float(d["price"]), float(d["size"]), side)


@pytest.mark.parametrize("file", ["binance_spot_trade", "binance_futures_aggTrade", "coinbase_match"])
def test_recorded_messages_give_their_trades_through_a_drop(file, real_data, tmp_path):
    lines = (real_data / "messages" / f"{file}.jsonl").read_text().splitlines()
    lines = [line for line in lines if "last_match" not in line]
    trades = [(_coinbase_trade if "coinbase" in file else _binance_trade)(json.loads(line)) for line in lines]
    markets = sorted({trade.market for trade in trades})
    dialect, symbols = Binance(), markets
    if "coinbase" in file:
        dialect = Coinbase(markets)
    elif "futures" in file:
        dialect = Binance(linear=[market.removesuffix("USDT") for market in markets])
    named = [f"{symbol}={symbol}" for symbol in symbols]
    cut, back = len(trades) // 2, len(trades) * 3 // 4
    with LoopbackExchange(dialect) as server:
        server.now = trades[0].ms
        with Recorder(server, tmp_path, *named, quotes=False) as recorder:
            for market in markets:
                server.wait_for_listener(market)
            # Each market has then been asked about, so that one with no trade yet has a start too.
            wait_until(lambda: server.history_requests > len(markets), "the first checks")
            server.trade(trades[:cut], lines[:cut])
            recorder.wait_for(cut)
            server.drop(missed=trades[cut:back])
            for market in markets:
                server.wait_for_listener(market)
            server.trade(trades[back:], lines[back:])
            recorder.wait_for(len(trades))
    for market in markets:
        assert recorded_trades(tmp_path, market) == as_sent(t for t in trades if t.market == market)
    assert not gaps(tmp_path)
