"""The full path of a used tick, of a quote, and of time that passes with neither."""

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.kernel import bets
from firsttouch.engine.kernel.records import SIGNALS, Arrays
from firsttouch.engine.operators import (
    adjustments,
    barriers,
    bars,
    candles,
    clocks,
    fills,
    gaps,
    history,
    labels,
    market,
    own_columns,
    primaries,
    quotes,
    screen,
    sessions,
    thresholds,
    trading_time,
    volatility,
)
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import copy_fields
from firsttouch.engine.operators.record import Record, Records
from firsttouch.engine.operators.signals import NO_END
from firsttouch.engine.operators.tick_queue import CANDLE_ROW, QUOTE_ROW


@hot
def use_quote(arrays: Arrays, symbol: Record, row: Record) -> None:
    bets.fill_orders(arrays, symbol, row.ts, fills.NO_TRADE, 0.0)
    _update_quote(symbol, arrays.slots, arrays.signals, row.ts, row)
    symbol.quote.rows += 1


@hot
def advance(arrays: Arrays, symbol: Record, held: Records, hours: Records, is_tick: bool) -> None:
    """Uses the oldest held tick. If not `is_tick`, lets time pass as the cursor says."""
    cursor, tick, bar = arrays.cursor[0], held[0], symbol.bar
    is_candle = is_tick and tick.kind == CANDLE_ROW
    if is_tick:
        ts = _begin_tick(arrays, symbol, held, hours)
        session_ts = candles.time_within(hours, tick, ts) if is_candle else ts
        market_ts = sessions.within_interval(hours, session_ts)
    else:
        ts = session_ts = cursor.passing.ts
        market_ts = sessions.awaiting_auction(hours, ts)
        clocks.pass_time(symbol, ts, cursor.passing.known_ts, cursor.passing.is_implied > 0)
    previous = bets.last_used(symbol)

    # 1. A time bar ended at the previous tick. Its event is judged before this tick changes anything.
    time_bar_ended = market_ts >= symbol.threshold.ends_at
    enters_here = time_bar_ended and is_tick and symbol.trackers[SIGNALS].params.on_ticks > 0
    if time_bar_ended:
        _close_bar(arrays, symbol, hours)
        bets.end_marked(arrays, symbol, previous, sampled=True)
        bets.fill_orders(arrays, symbol, ts, fills.NO_TRADE, 0.0)
        entry = (tick.seq, ts, tick.price, symbol.adjustments.factor) if enters_here else previous
        bets.show_market(arrays, symbol, entry[1])
        before_break = is_tick and not enters_here and adjustments.follows_break(symbol, tick)
        bets.detect_event(arrays, symbol, hours, entry, before_break)

    # 2. What else lies between the two ticks: a session's close, adjustments, a break.
    if market_ts >= symbol.session.ends_at:
        bets.end_all(arrays, symbol, barriers.CLOSE, symbol.session.close, time_bar_ended)
        symbol.session.ends_at = NEVER
    if is_tick and adjustments.may_precede(symbol, tick):
        _adjust(arrays, symbol, tick, ts, time_bar_ended)
        if enters_here and cursor.candidate >= 0:
            arrays.signals[cursor.candidate].adjustment = symbol.adjustments.factor

    # 3. The tick joins its bar, and may touch barriers and fill the bar.
    direction = _join_bar(arrays, symbol, tick, ts, session_ts, hours) if is_tick else 0.0
    priced_ts = candles.time_for_deadlines(hours, tick, ts, previous[1]) if is_candle else ts
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        slots = barriers.slots_of(tracker, arrays.slots)
        barriers.mark_deadlines(tracker, slots, priced_ts)
        if is_tick and tracker.params.on_ticks:
            barriers.mark_touched(symbol, tracker, slots, arrays.signals, _prices_of(symbol))
        if is_candle and tracker.params.on_ticks:
            barriers.mark_expired(tracker, slots, candles.last_moment(symbol), barriers.VERTICAL)
    if bar.params.style == bars.TIME:
        ends_with_candle = (
            is_candle and symbol.candle.has_duration > 0 and tick.end >= symbol.threshold.ends_at
        )
        is_full = ends_with_candle and not time_bar_ended
    else:
        is_full = is_tick and bars.reaches((bar.flow, bar.counterflow, bar.threshold))
    if is_full:
        _close_bar(arrays, symbol, hours)

    # 4. Bets end and orders fill, against the quote that stood before this tick's own.
    bets.end_marked(arrays, symbol, previous, sampled=is_full or time_bar_ended)
    bets.fill_orders(arrays, symbol, ts, fills.LAST_TICK if is_tick else fills.NO_TRADE, direction)
    if is_tick and quotes.is_given(tick.bid, tick.ask):
        _update_quote(symbol, arrays.slots, arrays.signals, ts, tick)

    # 5. Only then is a new event judged.
    if is_full:
        bets.detect_event(arrays, symbol, hours, bets.last_used(symbol), before_break=False)


@compiled
def rewind(arrays: Arrays, symbol: Record, ts: int, hours: Records) -> None:
    """Takes the clock back from a wrong stamp, and with it the bars, deadlines and orders that it set."""
    clocks.rewind(symbol, ts)
    symbol.bar.start_ts, symbol.threshold.ends_at = min(symbol.bar.start_ts, ts), NEVER
    symbol.session.ends_at, symbol.candle.end = NEVER, min(symbol.candle.end, ts)
    for bars_ago in range(min(symbol.history.bars, symbol.history.params.keep)):
        bar = history.ago(symbol.history, arrays.past, bars_ago)
        bar.ts = min(bar.ts, ts)
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        latest_deadline = barriers.deadline_from(tracker, hours, ts, symbol.history.bars)
        slots = barriers.slots_of(tracker, arrays.slots)
        barriers.prepare_rebuild(tracker, slots, arrays.signals)
        for slot in slots[: tracker.transient.used]:
            if slot.outcome == barriers.OPEN:
                signal = arrays.signals[slot.signal]
                if signal.event.end == NO_END:
                    signal.deadline = min(signal.deadline, latest_deadline)
                fills.rewind(symbol.fills, signal, ts)
    row = symbol.fills.transient.first
    while row != fills.NO_ROW:
        fills.rewind(symbol.fills, arrays.signals[row], ts)
        row = arrays.signals[row].transient.next_waiting


@hot
def _begin_tick(arrays: Arrays, symbol: Record, held: Records, hours: Records) -> int:
    """Gives the time at which the tick is used, and has its group's time move."""
    tick, clock, is_first = held[0], symbol.clock, not symbol.clock.started
    if is_first:
        _start(symbol, tick)
    ts = clocks.time_of_tick(symbol, tick.ts)
    clocks.update_known_ts(symbol, held, hours)
    if symbol.membership.transient.market >= 0 and not is_first:
        was_confirmed = gaps.is_far_ahead(symbol, hours, clock.ts, tick.ts)
        _move_group(arrays.cursor[0], arrays.symbols, arrays.markets, ts, was_confirmed)
    if ts - clock.ts > clock.params.routine_gap:
        clocks.note_jump(symbol, hours, tick.seq, ts)
    return ts


@compiled
def _start(symbol: Record, tick: Record) -> None:
    copy_fields(tick, symbol.queue.first)
    symbol.screen.seq, symbol.screen.price = tick.seq, tick.price
    clocks.start(symbol, tick.seq, tick.ts)
    adjustments.drop_until(symbol.adjustments, tick.ts)
    symbol.quote.adjustment = symbol.adjustments.factor
    bars.clear(symbol.bar)
    thresholds.start(symbol.threshold, symbol.bar)


@compiled
def _move_group(cursor: Record, symbols: Records, markets: Records, ts: int, was_confirmed: bool) -> None:
    """Ends the group's interval if it is over, and if a member has something due, has the loop visit them."""
    symbol, visit = symbols[cursor.symbol], cursor.visit
    group = markets[symbol.membership.transient.market]
    market.advance(group, symbols, ts, cursor.symbol)
    is_planned = visit.next < visit.stop
    if is_planned or ts >= group.transient.wakes_ts:
        believed = ts if was_confirmed else market.believed_ts(group, symbols, ts)
        visit.ts, visit.known_ts = max(believed, visit.ts) if is_planned else believed, symbol.clock.known_ts
        visit.next, visit.stop = 0, group.transient.members
        visit.market, visit.source = symbol.membership.transient.market, cursor.symbol
        group.transient.wakes_ts = NEVER


@hot
def _join_bar(
    arrays: Arrays, symbol: Record, tick: Record, ts: int, session_ts: int, hours: Records
) -> float:
    """Gives the tick's sign."""
    bar, wait = symbol.bar, trading_time.between(hours, symbol.clock.ts, ts)
    bets.show_market(arrays, symbol, ts)
    if len(hours):
        sessions.enter(symbol.session, hours, session_ts)
    symbol.candle.is_last = False
    if tick.kind == CANDLE_ROW:
        candles.take(symbol, tick)
    change, weight = tick.price - symbol.screen.price, bars.weight_of(bar, tick.price, tick.size)
    direction = screen.direction(symbol.screen, change, tick.side)
    move = screen.move_of(change, screen.counted_move(symbol, tick.price))
    screen.accept(symbol.screen, tick.seq, tick.price, move)
    symbol.clock.ts = ts
    opening, high, low = _prices_of(symbol)
    if bar.ticks == 0:
        bars.begin(bar, tick.seq, ts, opening)
    bars.add(bar, tick.price, tick.size, direction, bars.measure_with(bar, weight, direction))
    bars.widen(bar, high, low)
    primaries.set_external_side(symbol.primary, tick.primary_side)
    if tick.kind != QUOTE_ROW:
        index = arrays.cursor[0].symbol
        own_columns.use(arrays.own_values, index, arrays.own_values[index], 0)
    thresholds.review(symbol.threshold, bar, hours, session_ts, wait, weight)
    return direction


@hot
def _prices_of(symbol: Record) -> barriers.Prices:
    """Of the tick in hand."""
    candle, price = symbol.candle.transient, symbol.screen.price
    return (candle.open, candle.high, candle.low) if symbol.candle.is_last else (price, price, price)


@hot
def _close_bar(arrays: Arrays, symbol: Record, hours: Records) -> None:
    """Ends the bar at the last tick used, and marks the signals that end with it."""
    cursor, bar, params = arrays.cursor[0], symbol.bar, symbol.params
    seq, ts, close, factor = bets.last_used(symbol)
    history.append(symbol.history, arrays.past, bar, ts, close)
    session_ts = reached_ts = ts
    if symbol.candle.is_last and len(hours):
        session_ts = candles.first_in_session(hours, ts, symbol.candle.end)
        reached_ts = candles.latest_deadline_reached(hours, session_ts, symbol.candle.end)
    volatility.update(symbol.volatility, symbol.history, arrays.past, hours, session_ts)
    symbol.counts.bars_with_volatility += symbol.volatility.value >= 0
    if symbol.quote.seen:
        quotes.compare_with_close(symbol)
    symbol.session.volume += bar.volume
    symbol.session.ticks += bar.ticks
    for number in range(params.trackers):
        tracker = symbol.trackers[number]
        labels.sample_uniqueness(tracker)
        slots = barriers.slots_of(tracker, arrays.slots)
        barriers.mark_at_close(symbol, tracker, slots, arrays.signals, reached_ts)

    out = arrays.bars[cursor.bars]
    cursor.bars += 1
    out.symbol, out.input_row = cursor.symbol, cursor.input_row
    out.start_seq, out.end_seq, out.start_ts, out.ts = bar.start_seq, seq, bar.start_ts, ts
    out.open, out.high, out.low, out.close = bar.open, bar.high, bar.low, close
    out.ticks, out.volume, out.buy_volume = bar.ticks, bar.volume, bar.buy_volume
    out.dollar_volume = params.dollars_per_size * bar.volume + params.dollars_per_value * bar.value
    out.vwap = bar.value / bar.volume if bar.volume > 0 else close
    out.threshold, out.volatility = thresholds.in_force(symbol.threshold, bar), symbol.volatility.value
    out.adjustment = factor

    bets.tell_pool(arrays, symbol)
    thresholds.learn(symbol.threshold, bar)
    bars.clear(bar)


@compiled
def _adjust(arrays: Arrays, symbol: Record, tick: Record, ts: int, sampled: bool) -> None:
    """Applies what lies before this tick: puts all that the symbol remembers into the tick's own prices."""
    ratio, is_break = adjustments.take_due(symbol, tick)
    if is_break:
        if symbol.quote.ts > symbol.clock.ts:
            # A quote since the last tick may already be at the new prices.
            symbol.quote.bid = symbol.quote.ask = 0.0
        bets.end_all(arrays, symbol, barriers.BREAK, ts, sampled)
        symbol.quote.bid = symbol.quote.ask = 0.0
    if ratio == 1:
        return
    symbol.adjustments.factor *= ratio
    # The same holding has 1 / ratio times the shares, unless sizes are in dollars.
    size_ratio = 1.0 if symbol.params.dollars_per_size else 1 / ratio
    screen.rescale(symbol, ratio, tick.price)
    quotes.rescale(symbol.quote, symbol.adjustments.factor)
    bars.rescale(symbol.bar, ratio, size_ratio)
    thresholds.rescale(symbol.threshold, symbol.bar, size_ratio)
    history.rescale(symbol.history, arrays.past, ratio, size_ratio)
    symbol.membership.price *= ratio
    symbol.session.volume *= size_ratio
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        barriers.rescale(
            tracker,
            barriers.slots_of(tracker, arrays.slots),
            arrays.signals,
            ratio,
            symbol.adjustments.factor,
        )


@compiled
def _update_quote(symbol: Record, all_slots: Records, signals: Records, ts: int, row: Record) -> None:
    quote, tracker = symbol.quote, symbol.trackers[SIGNALS]
    if quote.seen and quotes.is_superseded(symbol, ts):
        return
    slots = barriers.slots_of(tracker, all_slots)
    fills.note_quotes_at_deadlines(symbol, tracker, slots, signals, ts)
    if ts < quote.ts:
        fills.forget_quotes_from(symbol, tracker, slots, signals, ts)
    if quote.ts < symbol.session.ends_at <= ts:
        copy_fields(quote, symbol.closing_quote)
    quotes.rescale(quote, symbol.adjustments.factor * adjustments.ratio_by(symbol.adjustments, ts))
    quotes.update(quote, ts, row.bid, row.ask)
