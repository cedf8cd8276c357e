"""Fills and positions as plain batch pandas, for `reference`. It shares no code with the engine."""

from typing import NamedTuple

import numpy as np
import pandas as pd

STALE = pd.Timedelta("15min").value


class Fill(NamedTuple):
    price: float
    kind: str
    ts: int
    seq: int
    spread: float = np.nan


class Market:
    """One symbol's moments, and its quotes in time order."""

    def __init__(self, used, quotes, settings):
        self.kind, self.latency = settings.kind, pd.Timedelta(settings.latency).value
        self.used = {name: used[name].to_numpy() for name in used}
        self.quote_ts = quotes.ts.to_numpy("datetime64[ns]").view("i8")
        self.bid, self.ask = (quotes[side].ffill().fillna(0).to_numpy() for side in ("bid", "ask"))

    def fill(self, direction, arrives, after_seq, row):
        """None if the tape ends first. At a close it knows only trades."""
        seq, ts, sign = (self.used[name] for name in ("seq", "ts", "sign"))
        if self.kind != "trades" and len(self.quote_ts):
            if max(self.quote_ts[-1], ts[-1]) <= arrives:
                return None
            last = np.searchsorted(self.quote_ts, arrives, "right") - 1
            bid, ask = self.bid[last], self.ask[last]
            if last >= 0 and 0 < bid <= ask and arrives - self.quote_ts[last] <= STALE:
                return Fill(ask if direction > 0 else bid, "quotes", arrives, after_seq, ask - bid)
        for at in range(max(np.searchsorted(seq, after_seq, "right"), np.searchsorted(ts, arrives)), len(ts)):
            if at >= row.get("over", len(ts)):
                break
            if sign[at] == direction or (seq[at] - after_seq >= 1000 and self.used["is_tick"][at]):
                return Fill(self.used["price"][at], "trades", self.used["known"][at], seq[at])
        if "over" in row:
            return Fill(self.used["price"][row["over"] - 1], "trades", row["close"], after_seq)
        return None


def add_fills(signals, used, quotes, config):
    """Adds the fills to `reference.label`'s rows. Only those whose exit has filled get a `net_ret`."""
    market = Market(used, quotes, config.fills)
    known_seq = used.known_seq.to_numpy()
    for row in signals:
        if not row["barrier"]:
            continue
        side = row["side"]
        leaves = max(row["deadline"], row["signal_ts"]) if "deadline" in row else row["exit_order_ts"]
        row["exit_order_ts"] = leaves
        if market.kind == "print":
            entry, leave = Fill(row["entry_price"], "print", 0, 0), Fill(row["exit_price"], "print", 0, 0)
        else:
            after = row["entry_seq"] if row["is_given"] else known_seq[row["added"]]
            if not (entry := market.fill(side, row["signal_ts"] + market.latency, after, row)):
                continue
            after = row["exit_seq"] if "deadline" in row else known_seq[row["removed"]]
            if not (
                leave := market.fill(
                    -side, max(leaves + market.latency, entry.ts), max(after, entry.seq), row
                )
            ):
                continue
        net_ret = side * (leave.price / entry.price - 1) - config.meta.cost_bps / 1e4
        row |= {"entry_fill": entry.price, "exit_fill": leave.price, "net_ret": net_ret}
        row |= {"entry_spread": entry.spread, "exit_spread": leave.spread}
        row["fill_kind"] = entry.kind if entry.kind == leave.kind else "trades"
        row["resolved_ts"] = max(row["resolved_ts"], leave.ts)
        row["meta_label"] = int(row["label"] == 1 and net_ret > 0)


def positions(signals, sizes, step):
    """The position after each time at which it changed, as a Series by time."""
    starts = np.array([row["signal_ts"] for row in signals], np.int64)
    ends = np.array([row.get("exit_order_ts", 2**63 - 1) for row in signals], np.int64)
    signed = np.array([row["side"] for row in signals]) * sizes
    values = {}
    for ts in np.union1d(starts, ends[ends < 2**63 - 1]):
        running = signed[(starts <= ts) & (ts < ends) & (sizes > 0)]
        values[ts] = np.round(running.mean() / step) * step if len(running) else 0.0
    return changes(pd.Series(values, dtype=float))


def changes(by_time):
    return by_time[~np.isclose(by_time, by_time.shift(fill_value=0.0))]
