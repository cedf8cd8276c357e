"""One market order, from when it leaves until it fills at a quote, a trade or the print that set it off."""

import math

from firsttouch.engine.operators import quotes
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, RecordType

# From the most flattering to the most real. A bet's kind is the lesser of its two orders'.
FILL_KINDS = ("print", "trades", "quotes")
AT_PRINT, AT_TRADES, AT_QUOTES = range(len(FILL_KINDS))

NOT_PLACED, AWAITS_ENTRY, AWAITS_QUOTE, AWAITS_TRADE, FILLED = range(5)
MOST_TRADES_TO_WAIT = 1000

ORDER = RecordType(
    status=INT,
    leaves_ts=INT,
    arrives_ts=INT,
    # Only a trade after this one can fill it.
    after_seq=INT,
    # The quote at its arrival, once that is known: the side that it pays and ask - bid, NaN if unusable.
    has_quote=INT,
    quote_price=Field(FLOAT, default=math.nan),
    spread=Field(FLOAT, default=math.nan),
    # The trade that fills it if there is no usable quote, or NaN.
    trade_price=Field(FLOAT, default=math.nan),
    trade_seq=INT,
    kind=INT,
    price=FLOAT,
    # The adjustment factor of that price.
    adjustment=Field(FLOAT, default=1.0),
    filled_ts=INT,
)


@compiled
def reset(order: Record) -> None:
    order.status = order.leaves_ts = order.arrives_ts = order.after_seq = order.trade_seq = 0
    order.kind, order.price, order.filled_ts, order.trade_price = AT_PRINT, 0.0, 0, math.nan
    order.adjustment = 1.0
    forget_quote(order)


@compiled
def release(order: Record, kind: int, print_price: float, factor: float) -> None:
    """Lets an order whose times are set look for its fill."""
    if kind != AT_QUOTES:
        # It may have noted one before `fills.kind` was changed.
        forget_quote(order)
    if kind == AT_PRINT:
        order.adjustment = factor
        _fill(order, AT_PRINT, print_price, order.leaves_ts)
    else:
        order.status = AWAITS_QUOTE if kind == AT_QUOTES else AWAITS_TRADE


@compiled
def note_quote(order: Record, direction: int, symbol: Record, quote: Record, arrives_ts: int) -> None:
    """Notes the quote that stands at the order's arrival. `direction` is +1 for a buy and -1 for a sell."""
    order.has_quote = True
    if quotes.is_usable(symbol, quote, arrives_ts):
        order.quote_price, order.spread = quote.ask if direction > 0 else quote.bid, quote.ask - quote.bid
        order.adjustment, order.filled_ts = quote.adjustment, max(arrives_ts, quote.ts)


@compiled
def forget_quote(order: Record) -> None:
    order.has_quote, order.quote_price, order.spread = False, math.nan, math.nan


@compiled
def see_time(order: Record, direction: int, symbol: Record, ts: int) -> None:
    """A row stamped after the order's arrival shows that no more quotes will come before it."""
    if order.status == AWAITS_QUOTE and (order.has_quote or ts > order.arrives_ts):
        _try_quote(order, direction, symbol)


@compiled
def see_trade(order: Record, direction: int, symbol: Record, sign: float) -> None:
    """Offers the order the symbol's last used tick."""
    seq, ts = symbol.screen.seq, symbol.clock.ts
    if order.status not in (AWAITS_QUOTE, AWAITS_TRADE) or seq <= order.after_seq:
        return
    waited_enough = seq - order.after_seq >= MOST_TRADES_TO_WAIT
    # On a tape whose stamps stand still, the order would otherwise never arrive.
    stamps_stand_still = waited_enough and ts <= order.leaves_ts
    if not (stamps_stand_still or (ts >= order.arrives_ts and (waited_enough or sign * direction > 0))):
        return
    if math.isnan(order.trade_price):
        order.trade_price, order.trade_seq, order.filled_ts = symbol.screen.price, seq, symbol.clock.known_ts
        order.adjustment = symbol.adjustments.factor
    if order.status == AWAITS_TRADE or not symbol.quote.seen:
        _fill(order, AT_TRADES, order.trade_price, order.filled_ts)
    elif stamps_stand_still or seq - order.trade_seq >= MOST_TRADES_TO_WAIT:
        _try_quote(order, direction, symbol)
        order.filled_ts = min(order.filled_ts, symbol.clock.known_ts)


@compiled
def see_price(order: Record, symbol: Record, price: float, factor: float) -> None:
    """Gives the order its price in a candle, which a usable quote at its arrival comes before."""
    if order.status not in (AWAITS_QUOTE, AWAITS_TRADE):
        return
    if math.isnan(order.trade_price):
        order.trade_price, order.trade_seq, order.adjustment = price, symbol.screen.seq, factor
        order.filled_ts = max(symbol.clock.known_ts, order.leaves_ts)
    if order.status == AWAITS_TRADE or not symbol.quote.seen:
        _fill(order, AT_TRADES, order.trade_price, order.filled_ts)


@compiled
def fill_now(order: Record, direction: int, symbol: Record, quote: Record, ts: int) -> None:
    """Fills an order that still waits, at this quote if that was usable at `ts`, else at the last price."""
    if order.status not in (AWAITS_QUOTE, AWAITS_TRADE):
        return
    forget_quote(order)
    if symbol.fills.params.kind == AT_QUOTES:
        note_quote(order, direction, symbol, quote, ts)
    if math.isnan(order.quote_price):
        order.adjustment = symbol.adjustments.factor
        _fill(order, AT_TRADES, symbol.screen.price, ts)
    else:
        _fill(order, AT_QUOTES, order.quote_price, ts)


@compiled
def _try_quote(order: Record, direction: int, symbol: Record) -> None:
    if not order.has_quote:
        note_quote(order, direction, symbol, symbol.quote, order.arrives_ts)
    if not math.isnan(order.quote_price):
        _fill(order, AT_QUOTES, order.quote_price, order.filled_ts)
    elif not math.isnan(order.trade_price):
        _fill(order, AT_TRADES, order.trade_price, order.filled_ts)
    else:
        order.status = AWAITS_TRADE


@compiled
def _fill(order: Record, kind: int, price: float, ts: int) -> None:
    order.status, order.kind, order.price, order.filled_ts = FILLED, kind, price, ts
