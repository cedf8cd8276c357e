"""Prints that may not set a price, in made-up rows of each vendor."""

import json

import pandas as pd
import pytest

from support.sources import ns, read, read_messages, write

NOON = ns("2024-01-02 12:00")
KEPT_LETTERS = ["@", "", "@  I", " FT", "@6 X", "O", "5", "@ L"]
SKIPPED_LETTERS = [*"MQ9WCNRHV74PZUG", "@4 W", "@F M", " ZI"]
KEPT_NUMBERS = [[], [0], [37], [12, 14, 41], [8, 9, 41], [17], [4], [30]]
SKIPPED_NUMBERS = [*([n] for n in (2, 5, 7, 10, 13, 15, 16, 20, 21, 22, 29, 32, 33, 38, 52, 53)), [37, 2, 41]]
POLYGON = "ticker,conditions,correction,participant_timestamp,price,sip_timestamp,size"


def priced(kept, skipped):
    """A print that counts has the price 1, and any other 2."""
    return [*((1, codes) for codes in kept), *((2, codes) for codes in skipped)]


def require_only_kept(ticks, kept, skipped):
    found = read(ticks)
    assert (found.column("price"), found.skipped) == ([1] * len(kept), {"flagged": len(skipped)})
    assert len(read(ticks, keep_flagged=True).rows) == len(kept) + len(skipped)


def test_lean(tmp_path):
    kept = ["1", "", "2000", "80000000", "20000080", "40", "20000", "junk"]
    skipped = [*(f"{1 << bit:x}" for bit in (1, 2, 3, 9, 14, 18, 20, 22, 24, 25, 26)), "20004A00", "1000001"]
    rows = [f"1,{price}0000,5,P,{codes},0" for price, codes in priced(kept, skipped)]
    require_only_kept(write(tmp_path / "spy/20240102_trade.csv", *rows), kept, skipped)


@pytest.mark.parametrize(
    ("header", "start"),
    [
        (
            "Time|Symbol|Trade Correction Indicator|Trade Volume|Trade Price|Sale Condition|Source of Trade",
            "070000000000000|A|00",
        ),
        ("DATE|TIME_M|SYM_ROOT|SIZE|PRICE|TR_SCOND|TR_SOURCE", "20240102|7:00:00|A"),
    ],
)
def test_taq_where_b_depends_on_the_tape(tmp_path, header, start):
    kept, skipped = [f"{c}|C" for c in KEPT_LETTERS] + ["B|N"], [f"{c}|N" for c in SKIPPED_LETTERS] + ["B|C"]
    rows = [f"{start}|5|{price}|{codes}" for price, codes in priced(kept, skipped)]
    require_only_kept(write(tmp_path / "TRADE_20240102", header, *rows), kept, skipped)


def test_polygon_as_text_as_lists_and_as_messages(tmp_path):
    prints = priced(KEPT_NUMBERS, SKIPPED_NUMBERS)
    rows = [f'A,"{",".join(map(str, codes))}",0,{NOON},{price},{NOON},5' for price, codes in prints]
    flat = write(tmp_path / "flat.csv", POLYGON, *rows)
    listed = pd.read_csv(flat).assign(conditions=[codes for _, codes in prints])
    listed.to_parquet(tmp_path / "lists.parquet")
    messages = [{"ev": "T", "sym": "A", "p": price, "s": 5, "t": NOON, "c": codes} for price, codes in prints]
    recorded = write(tmp_path / "a.jsonl", *map(json.dumps, messages))
    for ticks in (flat, pd.read_csv(flat), listed, tmp_path / "lists.parquet", recorded):
        require_only_kept(ticks, KEPT_NUMBERS, SKIPPED_NUMBERS)


def test_alpaca_as_messages_and_as_a_table(tmp_path):
    kept, skipped = (
        [(c, "A") for c in KEPT_LETTERS] + [("B", "C")],
        [(c, "C") for c in SKIPPED_LETTERS] + [("B", "B")],
    )
    messages = [
        {
            "T": "t",
            "S": "A",
            "i": number,
            "x": "V",
            "p": price,
            "s": 5,
            "t": NOON,
            "c": list(codes),
            "z": tape,
        }
        for number, (price, (codes, tape)) in enumerate(priced(kept, skipped))
    ]
    require_only_kept(write(tmp_path / "a.jsonl", *map(json.dumps, messages)), kept, skipped)
    names = {"S": "symbol", "t": "timestamp", "x": "exchange", "p": "price", "s": "size", "i": "id"}
    table = pd.DataFrame(messages).rename(columns=names | {"c": "conditions", "z": "tape"})
    require_only_kept(table, kept, skipped)


def test_the_same_codes_mean_nothing_in_crypto_and_options(tmp_path):
    crypto = write(
        tmp_path / "a.csv", "ticker,conditions,participant_timestamp,price,size", f"X:A,2,{NOON},1,5"
    )
    option = {"T": "t", "S": "A240315C00172500", "x": "N", "p": 1, "s": 5, "t": NOON, "c": "M"}
    assert read(crypto).column("price") == read_messages([option]).column("price") == [1]
