"""The pipeline as plain batch pandas, one symbol at a time. It shares no code with the engine."""

from bisect import bisect
from fractions import Fraction

import numpy as np

from support.reference_sessions import SECOND, hours_of


def time_bars(moments, config):
    """The position of each bar's last tick, and of the moment that shows it to have ended."""
    hours, ends, closed, ends_at, last = hours_of(config.session), [], [], None, None
    for position, moment in enumerate(moments.itertuples()):
        if ends_at and moment.market_ts >= ends_at:
            ends, closed, ends_at = [*ends, last], [*closed, position], None
        if moment.is_tick:
            ends_at, last = ends_at or hours.bar_end(moment.ts, config.bars.threshold), position
    return np.array(ends, int), np.array(closed, int)


def bar_ends(used, settings):
    """The position of each bar's last tick, for a fixed or the book's threshold."""
    unit, _, style = settings.kind.partition("_")
    weights = {"tick": np.ones(len(used)), "volume": used["size"], "dollar": used.price * used["size"]}[unit]
    by_book = settings.threshold == "book"
    threshold = np.inf if by_book else settings.threshold
    ends, count, flows = [], 0, np.zeros(2)
    for position, (weight, sign) in enumerate(zip(weights.tolist(), used.sign.tolist(), strict=True)):
        count += 1
        if style == "run":
            flows += (weight * (sign > 0), weight * (sign < 0))
        else:
            flows[0] += weight * (sign if style else 1)
        if by_book and position + 1 == settings.ticks_per_bar:
            expected_ticks, expected_flows = count, flows / count
            threshold = expected_ticks * abs(expected_flows).max()
        if abs(flows).max() >= threshold:
            if by_book:
                expected_ticks += 2 / (settings.book_bars + 1) * (count - expected_ticks)
                weight = 1 - (1 - 2 / (settings.book_ticks + 1)) ** count
                expected_flows += weight * (flows / count - expected_flows)
                threshold = expected_ticks * abs(expected_flows).max()
            ends.append(used.index[position])
            count, flows = 0, np.zeros(2)
    return np.array(ends, int)


def make_bars(used, ends, config):
    settings, inside = config.volatility, used.loc[: ends[-1]]
    inside = inside.assign(dollars=inside.price * inside["size"], bought=inside["size"] * (inside.sign > 0))
    bars = inside.groupby(np.searchsorted(ends, inside.index)).agg(
        start_seq=("seq", "first"),
        end_seq=("seq", "last"),
        start_ts=("ts", "first"),
        ts=("ts", "last"),
        open=("price", "first"),
        high=("price", "max"),
        low=("price", "min"),
        close=("price", "last"),
        volume=("size", "sum"),
        dollar_volume=("dollars", "sum"),
        ticks=("seq", "size"),
        buy_volume=("bought", "sum"),
        adjustment=("factor", "last"),
    )
    bars["vwap"] = (bars.dollar_volume / bars.volume).fillna(bars.close)
    if lookback := _bars_in(settings.lookback):
        earlier = bars.close.shift(lookback)
    else:
        hours, times = hours_of(config.session), bars.ts.tolist()
        rows = [
            bisect(times, False, key=lambda one: not hours.is_older(one, ts, settings.lookback))
            for ts in times
        ]
        rows = np.array(rows) - 1
        earlier = np.where(rows >= 0, bars.close.to_numpy()[rows], np.nan)
    returns = bars.close / earlier - 1
    bars["volatility"] = returns.ewm(span=settings.span, min_periods=settings.min_returns).std()
    return bars


def events(bars, settings):
    if settings.kind == "every_bar":
        return list(bars.index)
    limits = (
        bars.volatility * settings.multiple
        if settings.threshold is None
        else [settings.threshold] * len(bars)
    )
    fired, rise, fall = [], 0.0, 0.0
    for number, (change, limit) in enumerate(zip(np.log(bars.close).diff().fillna(0), limits, strict=True)):
        if limit > 0:
            rise, fall = max(0, rise + change), min(0, fall + change)
            if fall < -limit:
                fall = 0
                fired.append(number)
            elif rise > limit:
                rise = 0
                fired.append(number)
    return fired


def side_of(closes, settings):
    """In exact arithmetic, on the prices as they were written."""
    if settings.kind == "long":
        return 1
    length = settings.slow if settings.kind == "crossover" else settings.window
    window = [Fraction(str(close)) for close in closes[-length:].tolist()]
    if len(window) < length:
        return 0
    mean = sum(window) / length
    if settings.kind == "crossover":
        return int(np.sign(sum(window[-settings.fast :]) / settings.fast - mean))
    variance = sum((close - mean) ** 2 for close in window) / (length - 1)
    on_band = (window[-1] - mean) ** 2 >= Fraction(str(settings.width)) ** 2 * variance
    return -int(np.sign(window[-1] - mean)) if on_band else 0


def entries(moments, ends, closed, bars, config, rows):
    """For each event: the last bar, the moment that adds it, its entry, its time, and what it gave itself."""
    is_tick, ts = moments.is_tick.to_numpy(), moments.ts.to_numpy()
    if config.events.kind != "given":
        for bar in events(bars, config.events):
            added = closed[bar]
            entry = added if config.barriers.path == "ticks" and is_tick[added] else ends[bar]
            yield bar, added, entry, ts[entry], {}
        return
    last_tick = np.maximum.accumulate(np.arange(len(ts)) * is_tick)
    for added in np.flatnonzero(moments.event >= 0):
        given = rows.iloc[moments.event[added]].reindex(["side", "target", "end"]).dropna().to_dict()
        yield np.searchsorted(closed, added, "right") - 1, added, last_tick[added], ts[added], given


def label(moments, ends, closed, bars, config, input_rows=None):
    """All signals in entry order, up to their barriers. Those that are still running have none."""
    rule, hours, on_ticks = config.barriers, hours_of(config.session), config.barriers.path == "ticks"
    names = "ts", "market_ts", "price", "known", "seq", "is_tick", "factor"
    ts, market_ts, price, known, seq, is_tick, factor = (moments[name].to_numpy() for name in names)
    count, last_tick = len(ts), np.maximum.accumulate(np.arange(len(ts)) * is_tick)
    closes, bar_times = bars.close.to_numpy(), bars.ts.to_numpy()
    rows = []
    for bar, added, entry, event_ts, given in entries(moments, ends, closed, bars, config, input_rows):
        target = bars.volatility.get(bar, np.nan) if rule.target == "volatility" else rule.target
        target, side = given.get("target", target), given.get("side")
        close = hours.close(hours.day(ts[entry])) if config.session.flat_at_close else None
        if close and known[added] >= close:
            continue
        if not target > rule.min_target:
            continue
        if not (side := side_of(closes[: bar + 1], config.primary) if side is None else int(side)):
            continue
        # Where the vertical barrier stands and which moment shows it, if the data go that far.
        horizon_bars = 0 if "end" in given else _bars_in(rule.horizon)
        deadline = given["end"].value if "end" in given else None
        if not (horizon_bars or deadline):
            deadline = hours.after(event_ts, rule.horizon)
        if horizon_bars or not on_ticks:
            last_bar = bar + horizon_bars if horizon_bars else np.searchsorted(bar_times, deadline)
            end, shown = (ends[last_bar], closed[last_bar]) if last_bar < len(ends) else (count, count)
        else:
            shown = max(np.searchsorted(ts, deadline, "right"), added + 1)
            end = last_tick[shown - 1]
        barrier = "vertical" if shown < count else None
        if close:
            over = added + 1 + np.argmax(np.append(market_ts[added + 1 :] >= close + SECOND, True))
            is_later = end >= over or shown > over or (shown == over and on_ticks and (deadline or 0) > close)
            if over < count and is_later:
                end, shown, barrier = last_tick[over - 1], over, "close"
        path = np.arange(entry, min(end + 1, count))
        path = (
            path[is_tick[path]][1:]
            if on_ticks
            else path[np.isin(path, ends[(added < closed) & (closed <= shown)])]
        )
        gain = side * (price[path] / price[entry] - 1)
        won = (gain >= rule.profit_take * target) & (rule.profit_take > 0)
        best = side * np.maximum.accumulate(side * np.append(price[entry], price[path]))[:-1]
        from_best = side * (price[path] / best - 1) if rule.trailing else gain
        lost = (from_best <= -rule.stop_loss * target) & (rule.stop_loss > 0)
        if (won | lost).any():
            first = (won | lost).argmax()
            end, barrier = path[first], "profit_take" if won[first] else "stop_loss"
            shown = end if on_ticks else closed[np.searchsorted(ends, end)]
        row = {"entry_seq": seq[entry], "entry_ts": ts[entry], "entry_price": price[entry], "side": side}
        row |= {"signal_ts": known[added], "target": target, "barrier": barrier, "adjustment": factor[entry]}
        row |= {
            "event_ts": event_ts,
            "is_given": config.events.kind == "given",
            "added": added,
            "removed": shown,
        }
        if close and over < count:
            row |= {"close": close, "over": over}
        if barrier == "vertical" and on_ticks and not horizon_bars:
            row["deadline"] = deadline
        if barrier:
            ret = side * (price[end] / price[entry] - 1)
            counts = {"sign": True, "zero": False, "band": abs(ret) > target}[rule.vertical_label]
            value = int(np.sign(ret)) * (counts or barrier in ("profit_take", "stop_loss"))
            row |= {"exit_seq": seq[end], "exit_ts": ts[end], "exit_price": price[end], "ret": ret}
            row |= {"exit_adjustment": factor[end], "resolved_ts": known[shown], "label": value}
            row["exit_order_ts"] = min(known[shown], close or known[shown])
        rows.append(row)
    return _with_uniqueness(rows, closed)


def _with_uniqueness(rows, bar_closes):
    added, removed = (np.sort([row[name] for row in rows]) for name in ("added", "removed"))
    for row in rows:
        samples = np.union1d(
            bar_closes[(bar_closes > row["added"]) & (bar_closes <= row["removed"])], row["removed"]
        )
        row["uniqueness"] = np.mean(1 / (np.searchsorted(added, samples) - np.searchsorted(removed, samples)))
    return rows


def _bars_in(span):
    return int(span.split()[0]) if "bar" in span else 0
