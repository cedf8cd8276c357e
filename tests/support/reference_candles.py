"""Labels of one symbol's candles, bet by bet in plain pandas. It shares no code with the engine.

Each candle is one bar. Every candle must be used, and none may have a wild price.
"""

import numpy as np
import pandas as pd

from support import reference


def label(candles, events, config):
    """The labels in entry order. `events` is None where the config finds its own."""
    candles, rule, settings = candles.reset_index(drop=True), config.barriers, config.volatility
    returns = candles.close.pct_change(int(settings.lookback.split()[0]))
    volatility = returns.ewm(span=settings.span, min_periods=settings.min_returns).std()
    if events is None:
        events = candles.loc[reference.events(candles.assign(volatility=volatility), config.events), ["ts"]]
    is_stamped_at_close = (candles.ts == candles.end).all()
    rows = list(candles.itertuples())
    labels = []
    for event in events.reindex(columns=["ts", "side", "target", "end"]).to_dict("records"):
        given = {name: value for name, value in event.items() if not pd.isna(value)}
        entry = candles.ts.searchsorted(event["ts"], "left" if is_stamped_at_close else "right")
        entry -= not is_stamped_at_close
        if event["ts"] < rows[0].ts or entry >= len(rows):
            continue
        target = given.get("target", volatility[entry] if rule.target == "volatility" else rule.target)
        side = int(given["side"]) if "side" in given else None
        if side is None:
            side = reference.side_of(candles.close.to_numpy()[: entry + 1], config.primary)
        if not (target > rule.min_target and side):
            continue
        deadline = given.get("end")
        if deadline is None and "bar" not in rule.horizon:
            deadline = max(event["ts"], rows[entry].ts) + pd.Timedelta(rule.horizon.replace("d", "D"))
        if ending := _ending(rows, entry, side, target, deadline, rule):
            labels.append(_with_fills(rows, entry, side, ending) | {"event_ts": event["ts"].value})
            labels[-1] |= {"target": target, "signal_ts": max(event["ts"], rows[entry].end).value}
    return labels


def _ending(rows, entry, side, target, deadline, rule):
    """The last candle, the exit price, the barrier and whether that is ambiguous. None if the bet runs on."""
    start = best = rows[entry].close
    profit, loss = rule.profit_take * target or np.inf, rule.stop_loss * target or np.inf
    for last in range(entry + 1, len(rows)):
        candle = rows[last]
        if rule.path == "ticks" and deadline and candle.ts > deadline:
            return last - 1, rows[last - 1].close, "vertical", False
        opening, high, low = (
            (candle.open, candle.high, candle.low) if rule.path == "ticks" else [candle.close] * 3
        )
        good, bad = (high, low) if side > 0 else (low, high)
        if side * (opening / start - 1) >= profit:
            return last, opening, "profit_take", False
        if side * (opening / best - 1) <= -loss:
            return last, opening, "stop_loss", False
        won = side * (good / start - 1) >= profit
        if side * (bad / best - 1) <= -loss:
            return last, best * (1 - side * loss), "stop_loss", won
        if won:
            return last, start * (1 + side * profit), "profit_take", False
        if deadline:
            is_over = deadline <= candle.ts or (rule.path == "ticks" and deadline < candle.end)
        else:
            is_over = last - entry == int(rule.horizon.split()[0])
        if is_over:
            return last, candle.close, "vertical", False
        if rule.trailing:
            best = side * max(side * best, side * good)
    return None


def _with_fills(rows, entry, side, ending):
    last, price, barrier, ambiguous = ending
    entry_fill = rows[entry + 1].open
    exit_fill, ret = price if last > entry else entry_fill, side * (price / rows[entry].close - 1)
    return {
        "entry_seq": entry,
        "entry_ts": rows[entry].ts.value,
        "entry_price": rows[entry].close,
        "side": side,
        "exit_seq": last,
        "exit_ts": rows[last].ts.value,
        "exit_price": price,
        "barrier": barrier,
        "ambiguous": ambiguous,
        "ret": ret,
        "entry_fill": entry_fill,
        "exit_fill": exit_fill,
        "net_ret": side * (exit_fill / entry_fill - 1),
    }
