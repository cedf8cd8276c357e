"""The pipeline as plain batch pandas, one symbol at a time. It shares no code with the engine."""

from fractions import Fraction

import numpy as np
import pandas as pd

WEEK = pd.Timedelta(days=7).value


def screen(ticks, settings):
    """The used ticks, with their seq and the time and seq at which each was let through; and the rejects."""
    lateness = pd.Timedelta(settings.max_lateness).value
    used, rejects, held = [], [], []
    clock = last = None
    first_moves, usual, now = [], 0.0, 0
    columns = ticks.ts.to_numpy("datetime64[ns]").view("i8"), ticks.price, ticks["size"], ticks.side
    for seq, (ts, price, size, side) in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        if not 0 < price < np.inf:
            rejects.append((seq, "bad_price"))
        elif not 0 <= size < np.inf:
            rejects.append((seq, "bad_size"))
        elif clock is not None and ts < clock - lateness:
            rejects.append((seq, "late"))
        else:
            held.append((seq, ts, price, size, side))
        while held:
            number, ts, price, size, side = held[0]
            reason = None
            if clock is not None:
                ahead = ts > clock + WEEK
                off = settings.spike_filter and len(first_moves) == 20
                off = off and abs(price - last) > max(10 * usual, 2e-4 * last)
                reason = "late" if ts < clock - lateness else None
                for _, next_ts, next_price, _, _ in held[1:]:
                    if not reason and ahead and next_ts < ts - lateness:
                        reason = "future"
                    if not reason and off and abs(next_price - last) < abs(next_price - price):
                        reason = "spike"
                if not reason and (ahead or off) and len(held) < 4:
                    break
            if reason:
                rejects.append((number, reason))
            else:
                if last is not None and price != last:
                    if len(first_moves) < 20:
                        first_moves.append(abs(price - last))
                        usual = sum(sorted(first_moves)[:-2]) / 18
                    else:
                        usual = 0.98 * usual + 0.02 * min(abs(price - last), 10 * usual)
                clock, last = max(ts, clock or ts), price
                now, stamps = max(now, clock), [tick[1] for tick in held[1:]]
                for stamp, following in zip(stamps, [*stamps[1:], 0], strict=False):
                    now = max(now, stamp) if stamp <= now + WEEK or following >= stamp - lateness else now
                used.append((number, clock, now, seq, price, size, side))
            held.pop(0)
    used = pd.DataFrame(used, columns=["seq", "ts", "known", "known_seq", "price", "size", "side"])
    tick_rule = np.sign(used.price.diff()).replace(0, np.nan).ffill().fillna(0)
    used["sign"] = used.side.where(used.side != 0, tick_rule)
    return used, pd.DataFrame(rejects, columns=["seq", "reason"]), len(held)


def bar_ends(used, settings):
    """The position of each bar's last tick, for a fixed or the book's threshold."""
    if settings.kind == "time":
        return np.flatnonzero(np.diff(used.ts // pd.Timedelta(settings.threshold).value))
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
            ends.append(position)
            count, flows = 0, np.zeros(2)
    return np.array(ends, int)


def make_bars(used, ends, settings):
    inside = used.iloc[: ends[-1] + 1]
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
    )
    bars["vwap"] = (bars.dollar_volume / bars.volume).fillna(bars.close)
    if lookback := _bars_in(settings.lookback):
        earlier = bars.close.shift(lookback)
    else:
        rows = np.searchsorted(bars.ts, bars.ts - pd.Timedelta(settings.lookback).value, "right") - 1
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


def label(used, ends, bars, config):
    """All signals in entry order, up to their barriers. Those that are still running have none."""
    rule, delay = config.barriers, int(config.bars.kind == "time")
    ts, price, known, seq = (used[name].to_numpy() for name in ("ts", "price", "known", "seq"))
    closes, bar_times, horizon_bars = bars.close.to_numpy(), bars.ts.to_numpy(), _bars_in(rule.horizon)
    rows = []
    for bar in events(bars, config.events):
        target = bars.volatility[bar] if rule.target == "volatility" else rule.target
        if not (target > rule.min_target and (side := side_of(closes[: bar + 1], config.primary))):
            continue
        entry = ends[bar] + (delay if rule.path == "ticks" else 0)
        # Where the vertical barrier stands and which tick shows it, if the data go that far.
        if horizon_bars or rule.path == "closes":
            deadline = None if horizon_bars else ts[entry] + pd.Timedelta(rule.horizon).value
            last_bar = bar + horizon_bars if horizon_bars else np.searchsorted(bar_times, deadline)
            end, shown = (ends[last_bar], ends[last_bar] + delay) if last_bar < len(ends) else (len(ts), None)
        else:
            shown = np.searchsorted(ts, ts[entry] + pd.Timedelta(rule.horizon).value, "right")
            end, shown = shown - 1, shown if shown < len(ts) else None
        on_ticks = rule.path == "ticks"
        path = (
            np.arange(entry + 1, min(end + 1, len(ts))) if on_ticks else ends[(ends > entry) & (ends <= end)]
        )
        gain = side * (price[path] / price[entry] - 1)
        won = (gain >= rule.profit_take * target) & (rule.profit_take > 0)
        lost = (gain <= -rule.stop_loss * target) & (rule.stop_loss > 0)
        barrier = None if shown is None else "vertical"
        if (won | lost).any():
            first = (won | lost).argmax()
            end, barrier = path[first], "profit_take" if won[first] else "stop_loss"
            shown = end + (0 if on_ticks else delay)
        row = {"entry_seq": seq[entry], "entry_ts": ts[entry], "entry_price": price[entry], "side": side}
        row |= {"signal_ts": known[ends[bar] + delay], "target": target, "barrier": barrier}
        row |= {"added": ends[bar] + delay, "removed": shown if barrier else len(ts)}
        if barrier == "vertical" and on_ticks and not horizon_bars:
            row["deadline"] = ts[entry] + pd.Timedelta(rule.horizon).value
        if barrier:
            ret = side * (price[end] / price[entry] - 1)
            counts = {"sign": True, "zero": False, "band": abs(ret) > target}[rule.vertical_label]
            value = {"profit_take": 1, "stop_loss": -1}.get(barrier, int(np.sign(ret)) * counts)
            row |= {
                "exit_seq": seq[end],
                "exit_ts": ts[end],
                "exit_price": price[end],
                "resolved_ts": known[shown],
            }
            row |= {"ret": ret, "label": value}
        rows.append(row)
    return _with_uniqueness(rows, ends + delay)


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
