import json

import pandas as pd
import pytest

import firsttouch as ft
from support.browser import unpacked
from support.market_days import market_days

CONFIG = {"bars": {"kind": "tick", "threshold": 20}, "meta": {"model": "none"}}


def share(view):
    [[_, _, text, _]] = view["rejects"]["counts"][1]
    return float(text.removesuffix("%")) / 100


def test_each_example_names_the_line_that_holds_it_also_in_files_that_are_merged(tmp_path):
    lines = {}
    for symbol in "AB":
        ticks = market_days(1, symbol=symbol, seed=ord(symbol)).astype({"price": object})
        ticks.loc[[100, 300, 500], "price"] = [-1.0, 777.0, "soon"]
        ticks.loc[700, "size"] = -5
        ticks.to_csv(path := tmp_path / f"{symbol}.csv", index=False)
        lines[str(path)] = path.read_text().splitlines()
    ft.replay(list(lines), CONFIG, out=tmp_path / "out")
    rejects = unpacked(ft.write_report(tmp_path / "out"))[1][0]["rejects"]
    assert {row[2] for row in rejects["counts"][1]} == {f"{2 / 2400:.4%}"}
    examples = rejects["examples"]
    assert sorted(int(one["line"]) for one in examples) == [102, 102, 302, 302, 502, 502, 702, 702]
    for one in examples:
        line = lines[one["file"]][int(one["line"]) - 1]
        time, symbol, price, *_ = line.split(",")
        if price == "soon":
            assert "soon" in one["detail"]
        else:
            assert (one["symbol"], one["time"]) == (symbol, pd.Timestamp(time).value // 10**6)
            assert float(one["price"]) == pytest.approx(float(price))


def test_a_days_own_folder_divides_by_that_days_ticks(tmp_path):
    ticks = pd.concat([market_days(3, symbol="A"), market_days(3, 600, symbol="B")])
    ticks.loc[(ticks.symbol == "A") & ticks.index.isin([3000, 3100, 3200]), "price"] = -1.0
    for day, some in ticks.sort_values("ts", kind="stable").groupby(ticks.ts.sort_values().dt.day.to_numpy()):
        ft.replay(some, CONFIG, state=tmp_path / "state", out=tmp_path / str(day))
    index, (together, own, _) = unpacked(ft.write_report(tmp_path / str(day)))
    assert share(together) == pytest.approx(3 / 1800, abs=1e-6)
    assert share(own) == pytest.approx(3 / 1200, abs=1e-6)
    assert index["subtitle"].startswith("1,800 ticks")

    # Without this run's own counts, a symbol's ticks are counted from the start of its first bar.
    run = json.loads((path := tmp_path / str(day) / "run.json").read_text())
    del run["this_run"]["symbols"]
    path.write_text(json.dumps(run))
    index, (_, own, _) = unpacked(ft.write_report(path.parent))
    assert 3 / (1200 + 25) < share(own) < 3 / 1199
    assert index["subtitle"].startswith("about 1,8")


def test_rejected_quotes_are_a_share_of_the_quotes_too(tmp_path):
    trades = market_days(1).assign(kind="trade")
    quotes = trades[["ts", "symbol"]].assign(kind="quote", bid=trades.price - 0.02, ask=trades.price + 0.02)
    quotes.loc[[10, 20, 30], "ts"] = pd.Timestamp("2001", tz="UTC")
    both = pd.concat([trades, quotes]).sort_index(kind="stable")
    other = market_days(1, symbol="B").assign(kind="trade", ts=lambda rows: rows.ts + pd.Timedelta("1D"))
    result = ft.replay(pd.concat([both, other], ignore_index=True), CONFIG, sort=False)
    _, (_, own, _) = unpacked(ft.write_report(result, tmp_path / "report.html"))
    assert share(own) == pytest.approx(3 / 2400, abs=1e-6)


def test_an_event_with_no_price_is_not_said_to_be_unreadable(tmp_path):
    ticks = market_days(1, 100)
    events = pd.DataFrame({"ts": [ticks.ts[50], ticks.ts[60]], "symbol": ["A", "Z"]})
    result = ft.replay(ticks, {"primary": {"kind": "long"}, "barriers": {"target": 0.01}}, events=events)
    view = unpacked(ft.write_report(result, tmp_path / "report.html"))[1][0]
    [[reason, _, _, meaning]] = view["rejects"]["counts"][1]
    assert (reason, meaning) == ("unknown_symbol", "the input has no price of this symbol")


def test_examples_are_in_order_of_time_however_the_input_was_ordered(tmp_path):
    ticks = pd.concat([market_days(1, symbol=symbol) for symbol in "BA"], ignore_index=True)
    ticks.loc[[100, 900, 1500, 1700], "price"] = -1.0
    result = ft.replay(ticks, CONFIG, sort=False)
    examples = unpacked(ft.write_report(result, tmp_path / "report.html"))[1][0]["rejects"]["examples"]
    assert [one["symbol"] for one in examples] == list("BAAB")
