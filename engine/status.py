"""How far each symbol's ticks have come, for summaries and metrics."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import SIGNALS
from firsttouch.engine.models.evaluation import Bets, Evaluation, FillTotals
from firsttouch.engine.models.gate import GateStatus
from firsttouch.engine.models.memory import ModelMemory
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.orders import FILL_KINDS
from firsttouch.engine.operators.record import take
from firsttouch.engine.operators.screen import REASONS


class Break(NamedTuple):
    """A jump that was taken for a split or a roll. `stated`: the input said so, but gave no ratio."""

    ts: int
    ratio: float
    stated: bool


@dataclass(frozen=True, slots=True)
class SymbolStatus:
    """Totals since the symbol's first tick, restores included.

    ticks = used + rejected + pending; events = without_target + without_side + signals; and
    signals = labels + open. `rejected` is by reason and `labels` by barrier. `gate` is None without a model.
    `quotes` are the quote rows used, apart from those that became ticks, and `rejected_other` counts clock
    rows and adjustments. `pauses` are gaps of hours that are long for the symbol. Labels that a break ended
    are in no evaluation. A given event counts among `events` once it has an entry price, so those that are
    `without_target` or `without_side` are in `rejected_events` too. `candles` are among the ticks used.
    """

    ticks: int
    used: int
    rejected: dict[str, int]
    pending: int
    quotes: int
    rejected_quotes: dict[str, int]
    rejected_other: dict[str, int]
    rejected_events: dict[str, int]
    waiting_events: int
    candles: int
    wild_candle_prices: int
    outside_session: int
    pauses: int
    breaks: int
    last_break: Break | None
    first_ts: int | None
    clock: int | None
    bars: int
    bars_with_volatility: int
    events: int
    without_target: int
    without_side: int
    signals: int
    labels: dict[str, int]
    open: int
    position: float
    gate: GateStatus | None
    evaluation: Evaluation


def symbol_status(memory: Memory, models: ModelMemory, symbols: list[str]) -> dict[str, SymbolStatus]:
    indexes = [memory.indexes[symbol] for symbol in symbols]
    records = take(memory.symbols, np.array(indexes, np.int64))
    counts, results, clock = records["counts"], records["results"], records["clock"]
    ticks, held = records["screen"]["ticks_seen"], records["queue"]["held"]
    still_open = records["trackers"]["transient"]["open"][:, SIGNALS] + records["fills"]["transient"]["ended"]
    columns = {
        "ticks": ticks,
        "used": ticks - held - counts["rejected"].sum(axis=1),
        "rejected": counts["rejected"],
        "pending": held,
        "quotes": records["quote"]["rows"],
        "rejected_quotes": counts["rejected_quotes"],
        "first_ts": np.where(
            clock["started"], records["queue"]["first"]["ts"].astype(object), np.array(None)
        ),
        "clock": np.where(clock["started"], clock["ts"].astype(object), np.array(None)),
        "bars": records["history"]["bars"],
        **{
            name: counts[name]
            for name in ("bars_with_volatility", "events", "without_target", "without_side")
        },
        "signals": results["labels"].sum(axis=1) + still_open,
        "labels": results["labels"],
        "open": still_open,
        **{
            name: counts[name]
            for name in ("rejected_other", "rejected_events", "outside_session", "pauses", "breaks")
        },
        "waiting_events": records["waiting_events"]["transient"]["count"],
        "candles": records["candle"]["count"],
        "wild_candle_prices": records["candle"]["wild_prices"],
        "last_break": records["adjustments"]["last_break"],
        "position": records["position"]["value"],
        "fill_kinds": results["fill_kinds"],
        "sums": results[["costs", "slippage", "targets"]],
        "evaluation": results[["wins", "net_return", "sign_reward"]],
    }
    statuses = {}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    for symbol, index, row in zip(symbols, indexes, rows, strict=True):
        values = dict(zip(columns, row, strict=True))
        values["gate"], model_totals = models.status(index)
        ts, ratio, stated = values["last_break"]
        values["last_break"] = Break(ts, ratio, bool(stated)) if values["breaks"] else None
        kinds = dict(zip(FILL_KINDS, values.pop("fill_kinds"), strict=True))
        labels = sum(kinds.values())
        fills = FillTotals(kinds, *values.pop("sums"))
        values["evaluation"] = Evaluation(Bets(labels, *values["evaluation"]), model_totals, fills)
        values["labels"] = dict(zip(BARRIERS, values["labels"], strict=True))
        for counts_of in ("rejected", "rejected_quotes", "rejected_other", "rejected_events"):
            values[counts_of] = {name: n for name, n in zip(REASONS, values[counts_of], strict=True) if n}
        statuses[symbol] = SymbolStatus(**values)
    return statuses


def warnings(memory: Memory) -> list[str]:
    return [
        *_market_warnings(memory),
        *_quote_warnings(memory),
        *_quote_clock_warnings(memory),
        *_break_warnings(memory),
    ]


def break_warning(symbol: str, count: int, last: Break) -> str:
    breaks = "a break" if count == 1 else f"{count} breaks, the last"
    when = f"{breaks} at {np.datetime64(last.ts // SECOND, 's')}Z"
    if not last.stated and abs(last.ratio - 1) < 1e-9:
        return f"{symbol} had {when}, where its prices do not show a stated adjustment. Check that adjustment"
    cause = "its contract changed" if last.stated else "its price jumped as at a split"
    truth = "the new contract's price over the old"
    if not last.stated:
        truth = f"{last.ratio:.4g}, or 1 if the move was real"
    return (
        f"{symbol} had {when}, where {cause}. Its running bets ended there and count "
        "for nothing. To carry them across, give an adjustment (--adjustments) for that time, "
        f"with ratio {truth}"
    )


def _break_warnings(memory: Memory) -> list[str]:
    counts, last = memory.symbols["counts"]["breaks"], memory.symbols["adjustments"]["last_break"]
    return sorted(
        break_warning(memory.names[index], int(counts[index]), Break(*last[index].tolist()))
        for index in np.flatnonzero(counts).tolist()
    )


def _quote_clock_warnings(memory: Memory) -> list[str]:
    counts = memory.symbols["counts"]
    quoted, outside = counts["quoted_closes"], counts["closes_outside_quote"]
    return [
        f"{name}: over a quarter of its bars close well outside the quote, so its fills cannot be trusted. "
        "Are its quotes on another clock than its trades (see --tz), or those of another instrument?"
        for name in sorted(memory.names[: len(quoted)][(outside >= 20) & (4 * outside > quoted)])
    ]


def _quote_warnings(memory: Memory) -> list[str]:
    symbols = memory.symbols
    unquoted = (symbols["clock"]["started"] > 0) & (symbols["quote"]["seen"] == 0)
    return [
        f'{name} has had no quote, so it fills at trades although fills.kind is "quotes"'
        for name in sorted(memory.names[: len(symbols)][unquoted])
        if memory.config.for_symbol(name).fills.kind == "quotes"
    ]


def _market_warnings(memory: Memory) -> list[str]:
    warnings = []
    for name in sorted(memory.markets):
        members = memory.config.groups[name].named
        if absent := [
            symbol for symbol in members if not memory.symbols[memory.indexes[symbol]]["clock"]["started"]
        ]:
            warnings.append(
                f"group {name} has had no tick of {', '.join(absent)}, so its market features are all 0: "
                "they are never computed on part of a group"
            )
    return warnings
