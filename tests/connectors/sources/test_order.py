"""The order of rows, within a file and among several."""

import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import open_ticks
from firsttouch.engine.config.config import Config
from support.sources import Row, ns, read, refusal, small_blocks, write

START, SECOND, DAY = ns("2024-01-02"), 10**9, 86_400 * 10**9


def frame(ts, symbol="A"):
    return pd.DataFrame(
        {"ts": START + np.asarray(ts), "symbol": symbol, "price": 1.0 + np.arange(len(ts)), "size": 1.0}
    )


def rows(ticks):
    return [Row(*row) for row in ticks.itertuples(index=False)]


def save(ticks, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    ticks.to_parquet(path) if path.suffix == ".parquet" else ticks.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(("count", "step"), [(3, 1), (20, 10**6), (50_000, 1), (50_000, 60 * SECOND)])
def test_a_newest_first_input_is_refused_however_small_or_brief(count, step):
    assert "newest first; give sort=True" in refusal(frame(np.arange(count)[::-1] * step))


@pytest.mark.parametrize(("count", "step"), [(30, 10**6), (30, 30 * DAY), (50_000, 1), (50_000, SECOND)])
@pytest.mark.parametrize("symbols", [1, 3])
def test_a_shuffled_file_is_refused_and_sorted_on_request(tmp_path, count, step, symbols):
    ticks = frame(np.arange(count) * step, np.resize(list("ABC")[:symbols], count))
    path = save(ticks.sample(frac=1, random_state=1), tmp_path / "a.parquet")
    assert "give --sort" in refusal(path)
    assert read(path, sort=True).rows == rows(ticks)


def test_sorting_a_newest_first_file_restores_the_order_within_a_timestamp(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    ticks = frame(np.arange(300) // 3)
    found = read(save(ticks[::-1], tmp_path / "a.csv"), sort=True)
    assert found.rows == rows(ticks) and found.places[0].line == 301


@pytest.mark.parametrize(
    "ts",
    [
        np.array([10, 7]) * SECOND,
        np.array([0, 10, 7, 1, 11]) * SECOND,
        np.array([0, 10**8, 1, 2, -(10**8), 3, 4]) * SECOND,
        np.arange(2000) * SECOND // 100 + np.random.default_rng(0).integers(0, SECOND // 2, 2000),
    ],
    ids=["one step back", "late", "wild", "jitter"],
)
def test_late_and_wild_stamps_reach_the_engine_as_they_are(ts):
    assert read(frame(ts)).rows == rows(frame(ts))


def test_blocks_of_one_symbol_each_pass_unless_the_config_groups_them():
    ticks = frame(np.tile(np.arange(500) * SECOND, 3), np.repeat(list("ABC"), 500))
    assert read(ticks).rows == rows(ticks)
    grouped = Config(groups={"market": {"symbols": ["A", "B"]}})
    assert "not merged by time" in refusal(ticks, grouped)
    assert read(ticks, grouped, sort=True).rows == rows(ticks.sort_values("ts", kind="stable"))


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_files_are_merged_by_time_with_ties_in_the_order_of_their_starts(
    tmp_path, monkeypatch, seed
):
    small_blocks(monkeypatch)
    random = np.random.default_rng(seed)
    parts = [
        frame(random.integers(400) + np.cumsum(random.integers(0, 4, random.integers(1, 400))), f"S{number}")
        for number in range(7)
    ]
    for number, part in enumerate(parts):
        save(part, tmp_path / f"{number}.{('csv', 'parquet')[number % 2]}")
    expected = pd.concat(sorted(parts, key=lambda part: part.ts[0])).sort_values("ts", kind="stable")
    found = read(tmp_path)
    assert found.rows == rows(expected)
    for row, place in zip(found.rows, found.places, strict=True):
        assert os.path.basename(place.file)[0] == row.symbol[1]
        assert place.line == row.price + place.file.endswith("csv")


@pytest.mark.parametrize("row", [0, 1, 63, 64, 100, 198, 199])
@pytest.mark.parametrize("shift", [-400 * DAY, 400 * DAY])
def test_consecutive_files_give_their_concatenation_even_with_a_wild_stamp(tmp_path, monkeypatch, row, shift):
    small_blocks(monkeypatch)
    days = [frame(day * DAY + np.arange(200) * SECOND) for day in range(3)]
    days[1].loc[row, "ts"] += shift
    paths = [save(ticks, tmp_path / f"{name}.parquet") for name, ticks in zip("cab", days, strict=True)]
    assert read(sorted(paths)).rows == rows(pd.concat(days))


@pytest.mark.parametrize("late_rows", [1, 3])
@pytest.mark.parametrize("seconds", [5, 100, 300, 5000])
def test_consecutive_files_give_their_concatenation_when_they_open_with_late_ticks(
    tmp_path, monkeypatch, late_rows, seconds
):
    small_blocks(monkeypatch)
    parts = [frame(np.arange(200 * part, 200 * part + 200) * SECOND, ["A", "B"] * 100) for part in range(4)]
    for part in parts[2:]:
        part.loc[: late_rows - 1, "ts"] -= seconds * SECOND
    paths = [save(ticks, tmp_path / f"{name}.csv") for name, ticks in zip("cadb", parts, strict=True)]
    assert read(sorted(paths), columns="venue=none").rows == rows(pd.concat(parts))


@pytest.mark.parametrize(("symbol", "overlap"), [("A", 4), ("A", 150), ("B", 1)])
def test_a_longer_overlap_or_another_symbols_is_merged(tmp_path, monkeypatch, symbol, overlap):
    small_blocks(monkeypatch)
    parts = [frame(np.arange(200) * 2), frame(np.arange(199 - overlap, 400) * 2 + 1, symbol)]
    paths = [save(ticks, tmp_path / f"{number}.csv") for number, ticks in enumerate(parts)]
    assert read(paths, columns="venue=none").rows == rows(pd.concat(parts).sort_values("ts"))


def test_consecutive_days_in_blocks_give_their_concatenation(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    days = [
        frame(day * DAY + np.tile(np.arange(99) * SECOND, 2), np.repeat(["A", "B"], 99)) for day in range(3)
    ]
    for number, ticks in enumerate(days):
        save(ticks, tmp_path / f"{number}.csv")
    assert read(tmp_path / "*.csv").rows == rows(pd.concat(days))


def test_among_several_files_a_date_order_is_still_settled_by_later_rows(tmp_path):
    for symbol in "AB":
        write(
            tmp_path / f"{symbol}.csv",
            "time,price,size",
            *["12/01/2024 10:00,1,1"] * 999,
            "13/01/2024 10:00,1,1",
        )
    assert read(tmp_path).column("ts") == [ns("2024-01-12 10:00")] * 1998 + [ns("2024-01-13 10:00")] * 2


@pytest.mark.slow
def test_memory_and_open_files_do_not_grow_with_the_number_of_days(tmp_path):
    def peak(days):
        folder = tmp_path / str(days)
        for day in range(days):
            save(frame(day * DAY + np.arange(50_000)), folder / f"{day}.parquet")
        tracemalloc.start()
        try:
            usage = [
                (len(os.listdir("/dev/fd")), tracemalloc.get_traced_memory()[0]) for _ in open_ticks(folder)
            ]
        finally:
            tracemalloc.stop()
        return np.max(usage, axis=0)

    (few_files, few_bytes), (files, memory) = peak(5), peak(40)
    assert files <= few_files + 2 and memory < few_bytes + 4 * 10**6


def test_a_folder_may_hold_paperwork_and_an_earlier_run(tmp_path):
    ticks = frame(np.arange(5))
    save(ticks, tmp_path / "a.csv")
    for name in (
        "README",
        "readme.txt",
        "notes.txt",
        "a.csv.CHECKSUM",
        "SHA256SUMS",
        ".DS_Store",
        "manifest.json",
    ):
        write(tmp_path / name, "Downloaded 2024-01-02 at 10:00 in 3 parts")
    (tmp_path / "empty.csv").touch()
    ft.replay(tmp_path, out=tmp_path / "out", state=tmp_path / "state")
    found = read([tmp_path, tmp_path / "a.csv"])
    assert found.rows == rows(ticks) and "Passed over" in found.assumed


def test_paths_that_lead_nowhere_or_to_copies_are_refused(tmp_path):
    assert "no such file" in refusal(tmp_path / "a.csv")
    assert "no file matches" in refusal(tmp_path / "*.csv")
    assert "holds no tick files" in refusal(tmp_path)
    for name in ("a.csv", "a.parquet"):
        save(frame([1]), tmp_path / name)
    assert "two copies" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("names", "symbols"),
    [
        (["ES_2024-01-02.csv", "ES_20240103_trades.csv.gz"], ["ES", "ES"]),
        (["ES/2024/01/02.csv", "ES/2024/01/03.csv"], ["ES", "ES"]),
        (["ES/2024-01-02.csv", "NQ/2024-01-02.csv"], ["ES", "NQ"]),
        (["ES/trades.csv", "NQ/trades.csv"], ["ES", "NQ"]),
        (["es/day1.csv", "es/day2.csv"], ["es", "es"]),
        (["symbol=0700/date=2024-01-02/part-0.csv", "BRK.B.csv", "7203.csv"], ["0700", "BRK.B", "7203"]),
        (["SPY240119C00400000.csv", "BTCUSD_240329-2024-01.csv"], ["SPY240119C00400000", "BTCUSD_240329"]),
    ],
)
def test_rows_without_a_symbol_take_it_from_the_path_but_not_its_date(tmp_path, names, symbols):
    for number, name in enumerate(names):
        save(frame([number]).drop(columns="symbol"), tmp_path / name)
    assert read(tmp_path).column("symbol") == symbols


def test_progress_rises_to_one(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    stream = open_ticks(
        [save(frame(np.arange(900), name[0]), tmp_path / name) for name in ("a.csv", "b.parquet")]
    )
    shares = [stream.progress() for _ in stream]
    assert shares == sorted(shares) and 0 < shares[0] < 0.9 and stream.progress() == 1


@pytest.mark.slow
def test_many_small_files_are_merged_in_a_few_steps(tmp_path):
    parts = [frame(number + np.arange(20) * 50, f"S{number}") for number in range(120)]
    for number, part in enumerate(parts):
        save(part, tmp_path / f"{number}.csv")
    assert len(list(open_ticks(tmp_path))) <= 3
    assert read(tmp_path).rows == rows(pd.concat(parts).sort_values("ts", kind="stable"))
