"""`firsttouch feed` as a user runs it."""

import signal
import sys

import msgpack
import pytest

from firsttouch.connectors.storage.output import read_run, read_table
from support.command_line import firsttouch
from support.exchange import FeedProcess
from support.feeds import as_sent, made_up, recorded, recorded_trades
from support.live import BUSY, assert_same_results
from support.workers import wait_until


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["binanse", "BTC/USDT"], "an exchange 'binanse'; the nearest is binance"),
        (["binance", "BTC-USDT"], "binance has no symbol 'BTC-USDT'; the nearest is BTC/USDT"),
        (["binance", "BTC/USDT", "btcusdt"], "given twice"),
        (["binance", "BTC/USDT=../up"], "a name starts with a letter or digit"),
        (["binance", "BTC/USDT", "--ccxt-option", "httpsproxi=x"], "unknown; the nearest is https"),
        (["binance", "BTC/USDT", "--brokers", "127.0.0.1:1"], "either --brokers"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(arguments, message, binance, tmp_path):
    finished = firsttouch("feed", *arguments, "--url", binance.url, "--out", tmp_path / "out")
    assert finished.code == 1 and message in finished.err
    assert not (tmp_path / "out").exists()


def test_without_ccxt_it_says_how_to_install_it(binance, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "firsttouch.connectors.feed.exchange")
    monkeypatch.setitem(sys.modules, "ccxt.pro", None)
    finished = firsttouch("feed", "binance", "BTC/USDT", "--url", binance.url, "--out", tmp_path)
    assert finished.code == 1 and 'pip install ".[feed]"' in finished.err


def test_through_a_kill_the_topic_and_the_files_give_the_same_rows(app, coinbase, tmp_path):
    trades = sorted(made_up(1500, "BTC-USD") + made_up(1500, "ETH-USD", seed=1), key=lambda trade: trade.ms)
    files = tmp_path / "recorded"
    sinks = {"topic": [*app.connection, "--topic", app.topic, "--partitions", 3], "files": ["--out", files]}
    common = ["feed", "coinbaseexchange", "BTC/USD", "ETH/USD", "--url", coinbase.url, "--no-quotes"]

    def in_topic():
        frames = [msgpack.unpackb(record.value) for record in app.broker.consume(app.topic)]
        return sum(frame.get("kind", bytes(len(frame["ts"]) // 8)).count(0) for frame in frames)

    for name, count in [("topic", in_topic), ("files", lambda: len(recorded(files, "trade")))]:
        coinbase.tape.clear()
        coinbase.now = trades[0].ms
        # A heartbeat so long gives no clock rows, whose times would differ between the two.
        arguments = [*common, *sinks[name], "--heartbeat", "10min"]
        for start, stop, number in [(0, 1000, signal.SIGKILL), (2000, 3000, signal.SIGINT)]:
            coinbase.drop(missed=trades[1000:start])
            with FeedProcess(tmp_path / f"{name}{start}.log", *arguments) as feed:
                coinbase.wait_for_listener("BTC-USD")
                coinbase.wait_for_listener("ETH-USD")
                coinbase.trade(trades[start:stop])
                wait_until(lambda: count() >= stop, lambda: feed.output, every=0.3)  # noqa: B023
                feed.send_signal(number)
                feed.wait()
        assert feed.code == 0 and "Sent 2,000 trades" in feed.output

    expected = as_sent(trade for trade in trades if trade.market == "ETH-USD")
    assert recorded_trades(files, "ETH/USD@coinbaseexchange") == expected
    app.run(*BUSY)
    live = app.export()
    assert_same_results(live, app.replay(files, *BUSY))
    assert len(read_table(live, "labels")) and not len(read_table(live, "rejects"))


@pytest.mark.slow
def test_sigterm_flushes_and_a_second_recorder_is_refused(coinbase, tmp_path):
    trades, files = made_up(1000, "BTC-USD"), tmp_path / "recorded"
    arguments = ["feed", "coinbaseexchange", "BTC/USD", "--url", coinbase.url, "--out", files]
    with FeedProcess(tmp_path / "log", *arguments, "--heartbeat", "10min") as feed:
        coinbase.wait_for_listener("BTC-USD", "quotes")
        coinbase.wait_for_listener("BTC-USD")
        for trade in trades:
            coinbase.quote("BTC-USD", trade.price - 0.5, trade.price + 0.5, trade.ms)
        # No trade follows this one, so only the flush can send it.
        coinbase.quote("BTC-USD", 29_000.0, 31_000.0, trades[-1].ms + 1000)
        coinbase.trade(trades)
        wait_until(lambda: len(recorded(files, "trade")) == len(trades), lambda: feed.output)
        assert "another firsttouch run is using it" in firsttouch(*arguments).err
        assert feed.stop() == 0
    assert recorded(files)["bid"].iloc[-1] == 29_000
    finished = firsttouch("replay", files, "--out", tmp_path / "out", *BUSY)
    assert finished.code == 0, finished.err
    assert "quotes" in read_table(tmp_path / "out", "labels")["fill_kind"].to_pylist()
    assert list(read_run(tmp_path / "out")["symbols"]) == ["BTC/USD@coinbaseexchange"]
