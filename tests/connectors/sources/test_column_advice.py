"""Each refusal about columns and cells that names an option gives the right ticks once it is followed."""

import pytest

from support.advice import follow_advice, replayed
from support.sources import ns, write

AT = "2024-05-06 14:00:00"
START = ns(AT)
SECONDS = START // 10**9
HEADER = "time,price,size"

# The file's lines, further arguments, which options to take, and what only the user knows.
ADVICE = {
    "no price": (["time,kurs,size", f"{AT},9,2"], (), (0,), {"NAME": "kurs"}),
    "no size": (["time,price,stk", f"{AT},9,2"], (), (0,), {"NAME": "stk"}),
    "no time": (["wann,price,size", f"{SECONDS},9,2"], (), (0,), {"NAME": "wann"}),
    "two prices": (["time,Price,price,size", f"{AT},1,9,2"], (), (0,), {"POSITION": "3"}),
    "two clocks": (["date,a,b,price,size", "2024-05-06,14:00:00,15:00:00,9,2"], (), (0,), {"NAME": "a"}),
    "no header": ([f"{AT},9,2"], (), (0,), {}),
    "a vendor's shape": ([f"{SECONDS},9,2"], (), (0,), {}),
    "candles": (["time,open,high,low,close,volume", f"{AT},9,9,9,9,2"], (), (0,), {}),
    "day or month": ([HEADER, "06/05/2024 14:00:00,9,2"], (), (0,), {}),
    "no date": ([HEADER, "14:00:00,9,2"], (), (0,), {"YYYY-MM-DD": "2024-05-06"}),
    "a zone": (["time (ET),price,size", "2024-05-06 10:00:00,9,2"], (), (0,), {"--tz": "America/New_York"}),
    "a skipped hour": (
        [HEADER, "2024-03-10 02:30:00,9,2"],
        ("--tz", "America/New_York"),
        ("--tz",),
        {"--tz": "UTC"},
    ),
    "decimal mark": (["time\tprice\tsize", f"{AT}\t9,000\t2"], (), (1,), {}),
    "odd times": (
        [HEADER, "14h00 6 5 2024,9,2"],
        (),
        ("--time-format",),
        {"--time-format": "%Hh%M %d %m %Y"},
    ),
    "a clock": (["date," + HEADER, "20240506,140000,9,2"], (), ("--time-format",), {}),
    "a count": (["date," + HEADER, "20240506,50400,9,2"], (), ("--time-unit",), {"--time-unit": "s"}),
    "ones and zeros": (["time,price,size,side", *[f"{AT},9,2,1", f"{AT},9,2,0"] * 10], (), (0,), {}),
    "odd sides": (["time,price,size,side", f"{AT},9,2,K"], (), ("--columns",), {}),
    "type as side": (["time,price,size,type", f"{AT},9,2,bid"], (), (0, 1), {"--side-values": "bid,ask"}),
    "other symbol": (["time,symbol,price,size", f"{AT},A,9,2"], ("--symbol", "B"), (0,), {}),
    "odd kinds": (
        [HEADER + ",kind", *[f"{AT},9,2,trade"] * 101, *[f"{AT},9,2,call"] * 30],
        (),
        ("--columns",),
        {},
    ),
    "bare values": ([f"[{SECONDS},9,2]"], (), ("--columns",), {"--columns": "ts=1,price=2,size=3"}),
}


@pytest.mark.parametrize("name", ADVICE)
def test_the_advice_gives_the_right_ticks(tmp_path, name):
    lines, arguments, pick, fill = ADVICE[name]
    found = follow_advice(write(tmp_path / "a.csv", *lines), *arguments, pick=pick, fill=fill)
    ts = ns("2024-03-10 02:30") if name == "a skipped hour" else START
    assert {(row.ts, row.price, row.size) for row in found.rows} == {(ts, 9, 2)} and not found.unread


def test_a_book_whose_best_prices_have_other_names(tmp_path):
    path = write(tmp_path / "a.csv", "time,bids0,asks0", f"{AT},8,10")
    found = follow_advice(path, fill={"bid=NAME": "bid=bids0", "ask=NAME": "ask=asks0"})
    assert found.column("ts") == [START] and "mid" in found.assumed


@pytest.mark.parametrize("digits", ["", "000", ".0"])
def test_the_digits_of_a_clock_need_no_option_where_they_cannot_be_a_count(tmp_path, digits):
    rows = (f"20240506,{clock}{digits},9,2" for clock in (95959, 100000, 140000))
    found = replayed(write(tmp_path / "a.txt", "<DATE>,<TIME>,<LAST>,<VOL>", *rows))
    assert found.column("ts") == [ns("2024-05-06 09:59:59"), ns("2024-05-06 10:00"), START]


def test_a_clock_that_lost_its_first_zeros(tmp_path):
    path = write(tmp_path / "a.csv", "date," + HEADER, "20240506,5,9,2", "20240506,13000,9,2")
    found = follow_advice(path, pick=("--time-format",))
    assert found.column("ts") == [ns("2024-05-06 00:00:05"), ns("2024-05-06 01:30")]
