"""The same trades twice, and different trades that look the same."""

import json

import numpy as np
import pandas as pd
import pytest

from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from support.sources import binance_trade, ns, read, read_messages, read_tape, refusal, small_blocks, write

START, SECOND = ns("2023-05-09 14:00"), 10**9


def tape(count=600, seed=0, symbols=("A",)):
    """Whole seconds, few prices and few sizes, so that many real trades are identical."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "ts": START + np.cumsum(random.random(count) < 0.3) * SECOND,
            "symbol": random.choice(symbols, count),
            "price": 20 + random.integers(0, 3, count) / 4,
            "size": random.choice([100.0, 200.0, 300.0, 500.0], count),
        }
    )


def save(folder, *parts):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        path = folder / f"{number}.{('csv', 'parquet')[number % 2]}"
        part.to_parquet(path) if number % 2 else part.to_csv(path, index=False)
    return folder


def test_an_id_that_comes_again_on_another_trade_drops_nothing(tmp_path):
    write(tmp_path / "QQUSDT-aggTrades-2023-05-09.csv", "7,2.5,10,70,70,1683676790000,True,True")
    write(tmp_path / "QQUSDT-aggTrades-2023-05-10.csv", "7,2.6,900,71,71,1683676810000,True,True")
    assert read(tmp_path).column("size") == [10, 900]


@pytest.mark.parametrize("change", [{"p": "11"}, {"q": "3"}, {"T": 1_704_067_200_002}])
def test_one_difference_is_enough_and_both_trades_are_remembered(change):
    found = read_messages([binance_trade(1), binance_trade(1, **change)] * 2)
    assert [place.offset for place in found.places] == [0, 1] and found.skipped == {"duplicate": 2}


def test_a_bare_id_in_an_older_state_still_drops_its_trade_after_another_restart():
    ids = {"version": 1, "symbols": {"AAAUSDT": np.array([5 + 1], "<u8").tobytes()}}
    reader = MessageReader.from_state({"version": 1, "trade_ids": ids}, ReadOptions())
    assert len(read_messages([binance_trade(6)], reader).rows) == 1
    reader = MessageReader.from_state(reader.to_state(), ReadOptions())
    assert read_messages(map(binance_trade, (5, 6, 7)), reader).skipped == {"duplicate": 2}


@pytest.mark.parametrize("fills", [1, 3])
def test_aggregated_trades_beside_their_single_trades_are_refused(tmp_path, fills):
    times = [1683640800000 + 700 * step for step in range(30)]
    single = write(
        tmp_path / "QQUSDT-trades-2023-05-09.csv",
        *(f"{900 + n},2.5,0.1,0.25,{time},True,True" for n, time in enumerate(np.repeat(times, fills))),
    )
    summed = write(
        tmp_path / "QQUSDT-aggTrades-2023-05-09.csv",
        *(f"{n},2.5,{fills / 10},1,1,{time},True,True" for n, time in enumerate(times)),
    )
    if fills == 1:
        assert sum(read(tmp_path).column("size")) == pytest.approx(3)
    else:
        assert str(single) in (message := refusal(tmp_path)) and str(summed) in message


def test_a_recording_with_gaps_beside_a_download_is_left_to_its_ids(tmp_path):
    messages = [binance_trade(number) for number in range(40)]
    write(tmp_path / "live.jsonl", *map(json.dumps, messages[::2]))
    rows = (f"{one['t']},10.5,2,21,{one['T']},False,True" for one in messages if one["t"] % 10 != 4)
    write(tmp_path / "AAAUSDT-trades-2024-01-01.csv", *rows)
    assert len(read(tmp_path).rows) == 40


@pytest.mark.parametrize("symbols", [("A",), ("A", "B", "C")])
@pytest.mark.parametrize(
    "cuts",
    [
        [(0, 400), (250, 600)],
        [(0, 300), (288, 600)],
        [(0, 600), (100, 200)],
        [(0, 90), (0, 600)],
        [(0, 600), (0, 600)],
        [(0, 300), (100, 450), (200, 600)],
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_stretch_that_files_without_ids_share_counts_once(tmp_path, monkeypatch, cuts, symbols):
    small_blocks(monkeypatch)
    ticks = tape(symbols=symbols)
    found = read(save(tmp_path, *(ticks[start:stop] for start, stop in cuts)))
    assert sorted(found.rows) == sorted(read(ticks).rows) and found.column("ts") == ticks.ts.tolist()
    assert found.skipped == {"duplicate": sum(stop - start for start, stop in cuts) - 600}
    assert "counted once" in found.assumed


def test_one_symbols_file_beside_a_file_of_all_counts_once(tmp_path):
    ticks = tape(symbols=("A", "B"))
    assert sorted(read(save(tmp_path, ticks, ticks[ticks.symbol == "B"])).rows) == sorted(read(ticks).rows)


def test_downloads_that_both_include_the_second_where_they_meet_count_it_once(tmp_path):
    ticks = tape()
    middle = ticks.ts.mode()[0]
    assert read(save(tmp_path, ticks[ticks.ts <= middle], ticks[ticks.ts >= middle])).rows == read(ticks).rows


def test_a_file_cut_between_identical_trades_keeps_them_all(tmp_path):
    ticks = tape()
    cuts = np.flatnonzero((ticks == ticks.shift()).all(axis=1))[:6]
    assert len(cuts) == 6
    for cut in cuts:
        assert read(save(tmp_path, ticks[:cut], ticks[cut:])).rows == read(ticks).rows


def test_venues_over_the_same_time_are_kept_however_alike(tmp_path):
    assert len(read(save(tmp_path / "a", *(tape(seed=seed) for seed in range(4)))).rows) == 2400
    named = [tape().assign(exchange=name) for name in ("N", "P")]
    assert len(read(save(tmp_path / "b", *named)).rows) == 1200


def test_files_that_agree_only_in_part_are_refused_by_name(tmp_path):
    ticks = tape()
    edited = ticks[200:].copy()
    edited.loc[300:320, "size"] += 1
    for other in (edited, ticks[200::3]):
        message = refusal(save(tmp_path, ticks, other))
        assert "0.csv" in message and "1.parquet" in message


def test_quote_files_that_overlap_count_once(tmp_path):
    trades = tape(seed=1)
    quotes = tape().rename(columns={"price": "bid"}).eval("ask = bid + size / 1000").drop(columns="size")
    assert read_tape(trades, save(tmp_path, quotes[:400], quotes[250:])) == read_tape(trades, quotes)


def test_a_file_cut_between_trades_of_one_time_and_price_is_not_taken_for_a_sum(tmp_path):
    ticks = tape(40).assign(ts=START + np.arange(40) // 3 * SECOND, price=20.0, size=[1.0] * 20 + [2.0] * 20)
    assert read(save(tmp_path, ticks[:20], ticks[20:])).rows == read(ticks).rows


def test_downloads_of_candles_that_share_one_count_it_once(tmp_path):
    candles = pd.DataFrame({"date": pd.date_range("2023-05-01", periods=20), "symbol": "A", "close": 5.0})
    assert len(read(save(tmp_path, candles[:11], candles[10:]), from_bars=True).rows) == 20


def test_a_file_cut_within_a_short_pattern_that_repeats_keeps_it_all(tmp_path):
    ticks = tape(36).assign(ts=START + np.arange(36) // 6 * SECOND, price=20.0, size=[1.0, 2.0, 3.0] * 12)
    found = read(save(tmp_path, ticks[:15], ticks[15:]))
    assert found.rows == read(ticks).rows and "kept as separate ticks" in found.assumed
