"""The counts and the evaluation that run.json holds, for a replay or an export."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from firsttouch.engine.models.evaluation import Evaluation
from firsttouch.engine.status import SymbolStatus

_STAGES = ("bars", "bars_with_volatility", "events", "without_target", "without_side", "signals")


def describe_symbols(status: Mapping[str, SymbolStatus], unreadable: Mapping[str, int]) -> dict[str, Any]:
    """Counts and evaluation, for all symbols together and for each."""
    # By name, so that sums of floats do not depend on the order in which symbols appeared.
    ordered = dict(sorted(status.items()))
    return {
        "counts": total_counts(ordered.values(), unreadable),
        "evaluation": Evaluation.total(one.evaluation for one in ordered.values()).report(),
        "symbols": {
            symbol: {
                **_counts([one]),
                "first_ts": one.first_ts,
                "last_ts": one.clock,
                "last_break": None if one.last_break is None else one.last_break._asdict(),
                "position": one.position,
                "gate": _gate(one),
                "evaluation": one.evaluation.report(),
            }
            for symbol, one in ordered.items()
        },
    }


def total_counts(statuses: Collection[SymbolStatus], unreadable: Mapping[str, int]) -> dict[str, Any]:
    """The engine does not count `ambiguous` labels. Whoever has the rows fills that in."""
    return {"unreadable": dict(sorted(unreadable.items())), **_counts(statuses), "ambiguous": 0}


def rejected_by_reason(statuses: Collection[SymbolStatus]) -> Counter[str]:
    reasons = Counter[str]()
    for status in statuses:
        reasons.update(status.rejected)
    return +reasons


def _counts(statuses: Collection[SymbolStatus]) -> dict[str, Any]:
    def total(name: str) -> int:
        return sum(getattr(status, name) for status in statuses)

    barriers, rejected_quotes, rejected_other = Counter[str](), Counter[str](), Counter[str]()
    rejected_events = Counter[str]()
    for status in statuses:
        rejected_events.update(status.rejected_events)
        barriers.update(status.labels)
        rejected_quotes.update(status.rejected_quotes)
        rejected_other.update(status.rejected_other)
    return {
        "ticks": total("ticks"),
        "used": total("used"),
        "rejected": dict(sorted(rejected_by_reason(statuses).items())),
        "pending": total("pending"),
        "quotes": total("quotes"),
        "rejected_quotes": dict(sorted(rejected_quotes.items())),
        "rejected_other": dict(sorted(rejected_other.items())),
        "rejected_events": dict(sorted(rejected_events.items())),
        **{name: total(name) for name in ("candles", "wild_candle_prices", "waiting_events")},
        **{name: total(name) for name in ("outside_session", "pauses", "breaks")},
        **{stage: total(stage) for stage in _STAGES},
        "labels": barriers.total(),
        "barriers": dict(barriers),
        "open": total("open"),
    }


def _gate(status: SymbolStatus) -> dict[str, Any] | None:
    return None if status.gate is None else status.gate._asdict()
