"""A symbol's best bid and ask, as the latest quotes left them."""

import math

from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.config.settings import Ticks
from firsttouch.engine.operators import clocks, screen
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import choose
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored

STALE_AFTER = 15 * 60 * SECOND
# Multiples of the last trade. A quote wholly beyond the first is wrong, or is from after a split that nobody
# stated. A side beyond the second is a stub, which stands in for no price.
FARTHEST_QUOTE, FARTHEST_SIDE = 4 / 3, 3

BEST_QUOTE = RecordType(
    params=unstored(mid_is_tick=INT),
    # Whether any quote has come, in a row of its own or on a trade.
    seen=INT,
    ts=INT,
    # A side that is no price, such as 0, is empty.
    bid=FLOAT,
    ask=FLOAT,
    # The adjustment factor of its time.
    adjustment=Field(FLOAT, default=1.0),
    # The quote rows used, apart from those that became ticks.
    rows=INT,
)


def configure(quote: Record, settings: Ticks) -> None:
    quote["params"]["mid_is_tick"] = settings.price == "mid"
    quote["adjustment"] = 1.0


@hot
def is_given(bid: float, ask: float) -> bool:
    return not (math.isnan(bid) & math.isnan(ask))


@hot
def update(quote: Record, ts: int, bid: float, ask: float) -> None:
    quote.seen, quote.ts = True, ts
    quote.bid, quote.ask = _or_standing(bid, quote.bid), _or_standing(ask, quote.ask)


@compiled
def rescale(quote: Record, factor: float) -> None:
    ratio, quote.adjustment = factor / quote.adjustment, factor
    quote.bid *= ratio
    quote.ask *= ratio


@hot
def mid_with(standing: Record, bid: float, ask: float) -> float:
    """The mid as it would be after this quote, or NaN if a side would be empty."""
    bid, ask = _or_standing(bid, standing.bid), _or_standing(ask, standing.ask)
    return (bid + ask) / 2 if _is_price(bid) & _is_price(ask) else math.nan


@compiled
def is_usable(symbol: Record, quote: Record, ts: int) -> bool:
    """Whether an order that arrives at `ts` can fill at it: not crossed, stale or far from the trades.

    Where quotes run a little ahead of trades, the order could not have left before the quote came.
    """
    last = last_price(symbol, quote)
    is_near = quote.bid <= last * FARTHEST_QUOTE and quote.ask * FARTHEST_QUOTE >= last
    is_two_sided = last / FARTHEST_SIDE <= quote.bid <= quote.ask <= last * FARTHEST_SIDE
    return bool(
        is_near and is_two_sided and ts - STALE_AFTER <= quote.ts <= ts + symbol.clock.params.max_lateness
    )


@hot
def last_price(symbol: Record, quote: Record) -> float:
    """The last tick's price, adjusted to the quote's time."""
    return float(symbol.screen.price * (quote.adjustment / symbol.adjustments.factor))


@compiled
def is_superseded(symbol: Record, ts: int) -> bool:
    """Whether a quote with this stamp was overtaken by the standing one. If by much, that one's is wrong."""
    return bool(ts < symbol.quote.ts and not clocks.would_be_late(symbol.clock, ts, symbol.quote.ts))


@compiled
def compare_with_close(symbol: Record) -> None:
    """Counts how often a bar closes well outside the quote, which shows quotes on another clock."""
    quote, counts = symbol.quote, symbol.counts
    if 0 < quote.bid <= quote.ask and abs(symbol.clock.ts - quote.ts) <= STALE_AFTER:
        last = last_price(symbol, quote)
        margin = quote.ask - quote.bid + 2 * symbol.screen.usual_move
        counts.quoted_closes += 1
        counts.closes_outside_quote += not quote.bid - margin <= last <= quote.ask + margin


@compiled
def judge(symbol: Record, row: Record) -> int:
    """The reason to reject a quote row, or USE. It moves no clock, so that it changes no tick's fate."""
    if not is_given(row.bid, row.ask):
        return screen.BAD_QUOTE
    if not clocks.is_in_range(row.ts):
        return screen.BAD_TIME
    return screen.LATE if clocks.is_late(symbol, row.ts) else screen.USE


@compiled
def make_mid_tick(symbol: Record, held: Records, row: Record) -> bool:
    """Turns a quote row into a tick that carries its quote, if the config asks for that and it has a mid."""
    if not (symbol.quote.params.mid_is_tick and is_given(row.bid, row.ask)):
        return False
    bid, ask = row.bid, row.ask
    # The quotes of held ticks are not yet in force, and are newer than the one that is.
    for position in range(symbol.queue.held - 1, -1, -1):
        bid, ask = _or_standing(bid, held[position].bid), _or_standing(ask, held[position].ask)
    mid = mid_with(symbol.quote, bid, ask)
    if math.isnan(mid):
        return False
    row.price, row.size = mid, 1.0
    return True


@hot
def _or_standing(side: float, standing: float) -> float:
    return float(choose(math.isnan(side), standing, side))


@hot
def _is_price(side: float) -> bool:
    return (side >= screen.SMALLEST) & (side <= screen.LARGEST)
