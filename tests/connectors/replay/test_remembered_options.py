"""A state reads each day's files as it read the first day's."""

from dataclasses import fields

import msgpack
import pytest

import firsttouch as ft
from firsttouch.connectors.replay.remembered_options import RememberedOptions
from firsttouch.connectors.sources import ReadOptions
from support.advice import follow_advice, refused, replayed
from support.sources import ns, write

CHICAGO = ("--tz", "America/Chicago")


@pytest.fixture
def day(tmp_path):
    def arguments(number, header="time,price,size", date="2023-05-{:02} "):
        rows = (f"{date.format(number)}09:00:0{second},5,1" for second in range(6))
        return write(tmp_path / "QQ" / f"day{number}.csv", header, *rows), "--state", tmp_path / "state"

    return arguments


def test_a_zone_holds_until_it_is_changed_or_forgotten(day):
    replayed(*day(8), *CHICAGO)
    second = replayed(*day(9), "--sort")
    assert second.rows[0].ts == ns("2023-05-09 14:00") and "remembers --tz America/Chicago" in second.assumed
    assert "Earlier runs" not in replayed(*day(10), *CHICAGO).assumed

    changed = replayed(*day(11), "--tz", "America/New_York")
    assert changed.rows[0].ts == ns("2023-05-11 13:00")
    assert "Earlier runs were read with --tz America/Chicago" in changed.assumed
    assert replayed(*day(12)).rows[0].ts == ns("2023-05-12 13:00")

    assert replayed(*day(13), "--forget", "tz").rows[0].ts == ns("2023-05-13 09:00")
    last = replayed(*day(14))
    assert last.rows[0].ts == ns("2023-05-14 09:00") and "remembers --sort (" in last.assumed
    assert "remembers" not in replayed(*day(15), "--forget", "all").assumed
    assert "the nearest is tz" in refused(*day(16), "--forget", "tzz")


def test_a_date_is_not_remembered(day):
    replayed(*day(8, date=""), "--date", "2023-05-08", *CHICAGO)
    found = follow_advice(*day(9, date=""), fill={"YYYY-MM-DD": "2023-05-09"})
    assert found.rows[0].ts == ns("2023-05-09 14:00")


def test_a_refusal_that_a_remembered_option_causes_says_how_to_drop_it(day):
    replayed(*day(8, "time,level,size"), "--columns", "price=level")
    assert follow_advice(*day(9), pick=["--forget"]).column("price") == [5] * 6


def test_quote_columns_wait_for_a_day_with_quotes(day, tmp_path):
    def run(number, with_quotes, **options):
        path, _, state = day(number)
        quotes = write(tmp_path / "q.csv", "time,symbol,b,a", f"2023-05-{number:02} 09:00:01,QQ,4.9,5.1")
        return ft.replay(path, quotes=quotes if with_quotes else None, state=state, **options)

    run(8, True, quote_columns="bid=b,ask=a"), run(9, False)
    assert run(10, True).counts["quotes"] == 2


def test_every_option_comes_back_as_it_was_stored():
    examples = {
        "source": "kraken",
        "symbol": "QQ",
        "columns": "ts=1,side=none",
        "quote_columns": "bid=2",
        "where": ["type=4,5", "venue!=D"],
        "time_unit": "ms",
        "time_format": "%H%M",
        "date_order": "dmy",
        "tz": "Asia/Tokyo",
        "night_session": "20:30",
        "price_scale": 100,
        "quote_price_scale": 10,
        "side_means": "maker",
        "side_values": "1,2",
        "delimiter": "tab",
        "decimal": ",",
        "encoding": "gbk",
        "bar_stamp": "close",
        "bar_length": "1mo",
    } | {option.name: True for option in fields(ReadOptions) if option.default is False}
    assert {option.name for option in fields(ReadOptions)} - set(examples) == {
        "date",
        "max_bad_share",
        "own_columns",
    }
    stored = msgpack.unpackb(msgpack.packb(RememberedOptions(ReadOptions.of(**examples), {}, ()).to_store))
    assert RememberedOptions(ReadOptions(), stored, ()).options == ReadOptions.of(**examples)
