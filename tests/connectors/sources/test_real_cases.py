"""Small inputs in the shapes of real files, which lie beside the real data, and what each must give."""

import pytest

from support.advice import follow_advice
from support.sources import ns, read, refusal

# The trades' number, and their volume or dollar volume.
VOLUMES = {
    "cumulative-volume/ZZ01.csv": (12, 34),
    "cumulative-volume/only_total.csv": (12, 31),  # The first row's size cannot be known.
    "quotes-as-trades-algoseek": (12, 34),
    "quotes-as-trades-mt5": (12, 34),
    "mt5-tick-export": (12, 34),
    "mt5-bars-zero-vol": (12, 34),
    "lobster-messages": (12, 34),
    "taq-corr-column": (10, 30),
    "sale-conditions/EQY_US_ALL_TRADE_20240102": (2, 500_100),
    "sale-conditions/polygon_conditions.csv": (2, 500_100),
    "sale-conditions/alpaca_conditions.jsonl": (1, 500_000),
    "polygon/polygon_fraction.jsonl": (2, 3.25),
    "hhmmss-time-unit": (12, 34),
    "nested-json/bybit_rest.json": (12, 34),
    "nested-json/coinbase_advanced.jsonl": (12, 34),
    "nested-json/kraken_rest.json": (12, 34),
    "databento/databento.json": (3, 3),
    "databento/live.dbn": (3, 3),
    "databento/all_symbols.dbn": (3, 3),
    "binance-reused-id": (4, 7250),
    "xz-and-tar": (12, 34),
    "nautilus-catalog": (12, 34),
    "signed-size": (12, 34),
    "neutral-side": (60, 60),
}
DOLLARS = {
    "contracts-kraken-futures": (12, 34),
    "contracts-okx/okx.jsonl": (12, 3400),
    "contracts-okx/BTC-USD-SWAP-trades-2024-03-14.csv": (12, 3400),
    "contracts-deribit": (12, 340),
    "contracts-binance-linear": (1, 64_000),
    "cryptofeed/cf_contracts.jsonl": (3, 900),
    "nested-json/deribit.jsonl": (12, 34),
}


@pytest.fixture
def cases(real_data):
    return real_data.parent / "cases"


@pytest.mark.parametrize("name", VOLUMES | DOLLARS)
def test_trades_and_volume(cases, name):
    found = read(cases / name, from_bars="bars" in name)
    amounts = [row.size * (row.price if name in DOLLARS else 1) for row in found.rows if row.price > 0]
    assert (len(amounts), sum(amounts)) == pytest.approx((VOLUMES | DOLLARS)[name]) and not found.unread


def test_instruments(cases):
    for name, prices in (("two-venues", {60_000, 60_060}), ("lean-futures-scaled", {1250.5, 1262})):
        series = {(row.symbol, row.price) for row in read(cases / name).rows}
        assert len(dict(series)) == len(series) == 2 and set(dict(series).values()) == prices
    assert read(cases / "nbsp-symbol").column("symbol") == ["XYZ US"] * 3
    assert "symbol=SECID" in refusal(cases / "symbols-merged")
    assert "spread" in refusal(cases / "negative-prices")
    assert read(cases / "databento/parent.dbn").skipped["unsupported_spread"] == 4


def test_times_and_sides(cases):
    assert read(cases / "hhmmss-time-unit").rows[0].ts == ns("2024-03-14 10:30")
    assert read(cases / "lean-futures-scaled").rows[0].ts == ns("2024-03-14 01:00")
    assert read(cases / "neutral-side").column("side").count(0) == 20
    for name in (
        "cryptofeed/cf_coinbase.jsonl",
        "polygon/polygon_crypto.jsonl",
        "nested-json/coinbase_advanced.jsonl",
    ):
        assert read(cases / name).rows[0].side == 1
    for name in ("signed-size", "polygon/polygon_crypto_flat.csv"):
        assert read(cases / name).rows[0].side == -1


def test_files_and_their_order(cases):
    assert "count twice" in refusal(cases / "same-trades-twice")
    assert read(cases / "databento/small_prices.dbn").rows[0].price == 0.000765
    assert follow_advice(cases / "night-session-sort").rows[0].ts == ns("2024-03-14 21:00")
    assert sorted(times := follow_advice(cases / "binance-interleaved-advice").column("ts")) == times
    assert sum(follow_advice(cases / "gbk-header", fill={"NAME": "gbk"}).column("size")) == 34
