"""Running totals, contracts, fractions, signs and sides."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from support.advice import follow_advice
from support.sources import ns, read, read_messages, small_blocks, write

START = ns("2024-05-06 14:00")
MS = START // 10**6


def snapshots(days=3, rows=60):
    """Two symbols whose totals start again each day. Returns them with their sizes."""
    random = np.random.default_rng(1)
    day = np.repeat(np.arange(days), rows)
    ticks = pd.DataFrame(
        {
            "time": pd.to_datetime(START + (day * 86_400 + np.arange(days * rows)) * 10**9),
            "symbol": ["A", "B"] * (days * rows // 2),
            "price": 20.0,
        }
    )
    sizes = pd.Series(random.integers(1, 9, len(ticks)))
    return ticks.assign(volume=sizes.groupby([day, ticks.symbol]).cumsum()), sizes.tolist()


def test_a_total_gives_differences_across_batches_days_and_files(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    ticks, sizes = snapshots(rows=200)
    for number, part in enumerate((ticks[:250], ticks[250:])):
        part.to_csv(tmp_path / f"part{number}.csv", index=False)
    for source in (ticks, tmp_path):
        found = read(source)
        assert found.column("size") == sizes and "running total" in found.assumed
    assert read(ticks[::-1], sort=True).column("size") == sizes


def test_snapshots_with_the_days_range_and_a_long_wait_for_the_open(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    totals = [0] * 300 + [5, 6, 9, 11, 12, 20, 21, 25, 26, 30] + list(range(33, 120, 3))
    rows = (f"{MS + row},9,9,9,9,8,{total}" for row, total in enumerate(totals))
    path = write(tmp_path / "a.csv", "time,last_price,open,high,low,bid_price1,volume", *rows)
    assert sum(read(path).column("size")) == totals[-1]


def test_a_column_of_single_sizes_is_preferred_and_a_chosen_one_is_obeyed():
    ticks, _ = snapshots()
    assert set(read(ticks.assign(last_volume=3)).column("size")) == {3}
    found = read(ticks, columns="size=volume")
    assert found.column("size") == ticks.volume.tolist() and '{"total": "volume"}' in found.assumed


def test_a_total_that_starts_in_the_middle_of_a_day_makes_no_giant_trade():
    ticks, sizes = snapshots(days=1)
    assert read(ticks.assign(volume=ticks.volume + 500)).column("size") == [0, 0, *sizes[2:]]


@pytest.mark.parametrize(
    ("name", "sizes", "rows_a_second"),
    [
        ("size", [1, 2, 3, 5, 8, 10, 20, 50, 100, 200], 1),
        ("volume", list(range(1, 51)) * 3, 1),
        ("volume", [n * n for n in range(1, 41)] * 3, 40),
        ("volume", [5] * 50, 1),
        ("volume", list(range(100, 150)), 1),
        ("Vol", list(range(10, 500, 10)), 1),
    ],
)
def test_sizes_that_happen_to_rise_are_no_total(name, sizes, rows_a_second):
    times = START + np.arange(len(sizes)) // rows_a_second * 10**9
    assert read(pd.DataFrame({"ts": times, "price": 9, name: sizes})).column("size") == sizes


def test_single_sizes_under_the_name_of_a_total(tmp_path):
    ticks, sizes = snapshots()
    ticks.drop(columns="volume").assign(**{"Total Qty": sizes}).to_csv(tmp_path / "a.csv", index=False)
    assert follow_advice(tmp_path / "a.csv").column("size") == sizes


def test_a_total_of_money_does_not_stand_in_for_that_of_volume():
    ticks, sizes = snapshots()
    both = ticks.assign(amount=ticks.volume * 20).rename(columns={"volume": "cum_volume"})
    assert read(both).column("size") == sizes
    assert read(ticks.assign(qty=ticks.volume, volume=sizes)).column("size") == sizes


def test_a_volume_of_another_meaning_beside_the_size_does_no_harm():
    ticks, sizes = snapshots()
    ticks = ticks.assign(size=sizes, volume=[[1, 2]] * len(ticks)).astype({"time": str})
    assert read(ticks).column("size") == read_messages(ticks.to_dict("records")).column("size") == sizes


def test_a_snapshot_that_shows_the_last_trade_again_counts_once(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    ticks, sizes = snapshots(rows=200)
    twice = ticks.assign(last_volume=sizes).loc[ticks.index.repeat(2)]
    twice.to_csv(path := tmp_path / "a.csv", index=False)
    found = read(path)
    assert found.column("size") == sizes and found.skipped == {"no_new_volume": len(sizes)}
    assert (
        len(read(path, columns="total=none").rows) == len(read(twice.assign(volume=900)).rows) == len(twice)
    )


def test_a_total_goes_on_in_a_state_even_where_input_is_given_again(tmp_path):
    ticks, sizes = snapshots()
    config, volumes = {"bars": {"kind": "tick", "threshold": 1}}, []
    for part in (ticks[:40], ticks[40:44], ticks[20:100], ticks[:30], ticks[100:]):
        bars = ft.replay(part, config, state=tmp_path / "state").bars
        volumes += bars.volume.tolist()
    assert sum(volumes) == sum(sizes)


@pytest.mark.parametrize("step", [1, 4, 9])
def test_a_live_total_survives_restarts_late_rows_and_gaps(step):
    totals = [100, 103, 103, 101, 0, 107, 2, 5]
    messages = [{"ts": START + n, "symbol": "A", "price": 1, "v": total} for n, total in enumerate(totals)]
    options, sizes = ReadOptions.of(columns="total=v"), []
    reader = MessageReader(options)
    for start in range(0, len(messages), step):
        sizes += read_messages(messages[start : start + step], reader).column("size")
        reader = MessageReader.from_state(reader.to_state(), options)
    assert sizes == [0, 3, 4, 2, 3]


def test_metatraders_candles_count_ticks_where_they_have_no_volume(tmp_path):
    header = "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>"
    for volume, size in ((0, 17), (5, 5)):
        path = write(tmp_path / "a.csv", header, f"2024.05.06\t14:00:00\t2\t3\t1\t2\t17\t{volume}")
        assert follow_advice(path).column("size") == [size]


def feed(exchange, symbol):
    trade = {"side": "sell", "amount": 7, "price": 500, "id": "1", "timestamp": MS / 1000}
    return {"exchange": exchange, "symbol": symbol} | trade


@pytest.mark.parametrize(
    ("message", "dollars"),
    [
        ({"product_id": "PI_ETHUSD", "seq": 1, "time": MS, "qty": 7, "price": 500}, 7),
        ({"product_id": "PF_ETHUSD", "seq": 1, "time": MS, "qty": 7, "price": 500}, 3500),
        ({"data": [{"instId": "ETH-USD-SWAP", "tradeId": "1", "px": "500", "sz": "7", "ts": str(MS)}]}, 70),
        (feed("DERIBIT", "ETH-USD-24K3"), 7),
        (feed("KRAKEN_FUTURES", "ETH-USD-24M28"), 7),
        (feed("BINANCE_DELIVERY", "BNB-USD-PERP"), 70),
    ],
)
def test_contracts_in_messages(message, dollars):
    [row] = read_messages([message]).rows
    assert row.price * row.size == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("name", "lines", "dollars"),
    [
        (
            "a.csv",
            ["trade_id,timestamp,price,instrument_name,direction,amount", f"1,{MS},500,ETH-PERPETUAL,buy,7"],
            7,
        ),
        ("a.csv", ["instrument_name,trade_id,price,size,created_time", f"BTC-USD-SWAP,1,500,7,{MS}"], 700),
        ("BTCBUSD_210226-aggTrades-2024-05-06.csv", [f"1,500,7,1,1,{MS},true"], 3500),
        ("BNBUSD_PERP-aggTrades-2024-05-06.csv", [f"1,500,7,1,1,{MS},true"], 70),
    ],
)
def test_contracts_in_files(tmp_path, name, lines, dollars):
    [row] = read(write(tmp_path / name, *lines)).rows
    assert row.price * row.size == pytest.approx(dollars)


def test_cryptofeed_gives_the_makers_side_only_for_coinbase():
    messages = [feed("COINBASE", "A"), feed("KRAKEN", "B")]
    assert read_messages(messages).column("side") == [1, -1]
    assert read_messages(messages, side_means="aggressor").column("side") == [-1, -1]


def test_polygons_fractions_and_crypto_sides(tmp_path):
    stock = {"ev": "T", "sym": "A", "p": 9, "s": 1, "t": MS}
    assert read_messages([stock | {"ds": "1.25"}, stock]).column("size") == [1.25, 1]
    crypto = [
        {"ev": "XT", "pair": "A-USD", "p": 9, "s": 1, "t": MS, "c": codes} for codes in ([1], [2], [0], [])
    ]
    assert read_messages(crypto).column("side") == [-1, 1, 0, 0]
    rows = (f"X:A-USD,{code},{START},9,1" for code in (1, 2, 0))
    path = write(tmp_path / "a.csv", "ticker,conditions,participant_timestamp,price,size", *rows)
    assert read(path).column("side") == [-1, 1, 0]


def test_the_sign_of_a_size_is_its_side():
    amounts = [2, -1, -4, 3, -0.5]
    ticks = pd.DataFrame({"ts": START, "symbol": "A", "price": 9, "amount": amounts})
    for found in (read(ticks), read_messages(ticks.to_dict("records"), columns="side=amount")):
        assert [row.size * row.side for row in found.rows] == amounts and min(found.column("size")) > 0
    assert read(ticks.assign(amount=[2, 1, -4, 3, 1])).column("size") == [2, 1, -4, 3, 1]


def test_a_neutral_side_is_unknown(tmp_path):
    def path(*sides):
        return write(
            tmp_path / "a.csv", "ts,price,size,side", *[f"{START},9,1,{side}" for side in sides] * 20
        )

    assert read(path("B", "M", "S", "neutral")).column("side") == [1, 0, -1, 0] * 20
    found = follow_advice(path("K", "E", "V"), pick=("--side-values",), fill={"BUY,SELL": "K,V,E"})
    assert found.column("side") == [1, 0, -1] * 20
