"""A column that is only declared in engine/ticks.py is read from files and travels on the wire."""

import json
import subprocess
import sys

import pytest

from firsttouch.engine.ticks import NO_SIGN
from support import made_up_columns
from support.sources import ns, write

NOON = ns("2024-01-02 12:00")
HEADER = "ts,symbol,price,size,fee,settled,Limit Price,weight,hedge_side,mood"
ROWS = [
    f"{NOON},A,10,2,0.5,2024-01-03T12:00:00Z,10.25,3,sell,0",
    f"{NOON + 1},B,11,4,0.25,,,,,",
    f"{NOON + 2},A,12,6,0,2024-01-04T12:00:00Z,12.5,0,buy,-1",
]
EXPECTED = {
    "fee": [0.5, 0.25, 0],
    "settled": [ns("2024-01-03 12:00"), -(2**63), ns("2024-01-04 12:00")],
    "limit_price": [10.25, None, 12.5],
    "weight": [3, 1, 0],
    "hedge_side": [-1, 0, 1],
    "mood": [0, NO_SIGN, -1],
    "unread": [],
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("declared")
    write(folder / "good.csv", HEADER, *ROWS)
    write(folder / "bad.csv", HEADER, *ROWS, f"{NOON + 3},A,1,1,,,,,,", f"{NOON + 4},A,1,1,1,,cheap,,,")
    return json.loads(subprocess.check_output([sys.executable, "-P", made_up_columns.__file__, folder]))


@pytest.mark.parametrize("way", ["csv", "table", "parquet", "msgpack", "json", "frame", "other keys"])
def test_declared_columns_arrive_with_their_values_and_their_blanks(found, way):
    assert found[way] == EXPECTED


def test_a_message_leaves_out_what_its_row_does_not_give(found):
    assert found["messages"][1] == {"ts": NOON + 1, "symbol": "B", "price": 11, "size": 4, "fee": 0.25}


def test_read_options_and_their_help_cover_declared_columns(found):
    assert found["scaled"] == EXPECTED | {"limit_price": [1.025, None, 1.25]}
    assert found["chosen"] == EXPECTED | {"weight": [2, 4, 6]}
    assert "hedge_side" in found["help"]


def test_the_kind_of_row_says_what_is_required(found):
    assert found["bad"] == EXPECTED | {"unread": ["unreadable_fee", "unreadable_limit_price"]}
    assert "no fee column" in found["no fee"]
