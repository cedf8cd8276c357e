"""Where the mean bet's return went between the prints and the fills, and how real those fills are."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from firsttouch.analysis.arrays import TableArray
from firsttouch.engine.operators.orders import FILL_KINDS
from firsttouch.formatting import basis_points

_PLACES = {"quotes": "at quotes", "trades": "estimated from trades", "print": "at the print"}
_CANDLE_FILLS = (
    "Candles show no spread. Entries fill at the next candle, so the spread above is the move until "
    "then, and exits pay nothing. Put the spread in meta.cost_bps, or add --quotes."
)


class MeanBet(NamedTuple):
    """Means over some labels, in which ret - slippage - cost = net_ret, and their count by kind of fill."""

    ret: float
    slippage: float
    cost: float
    net_ret: float
    target: float
    kinds: Mapping[str, int]

    @classmethod
    def of_report(cls, fills: Mapping[str, Any]) -> Self:
        """From the `fills` of an evaluation in run.json that has labels."""
        return cls._make([*(fills[f"mean_{name}"] for name in cls._fields[:-1]), fills["kinds"]])

    @classmethod
    def of_labels(cls, labels: TableArray) -> Self:
        """From labels in adjusted prices."""
        filled = labels["side"] * (labels["exit_fill"] / labels["entry_fill"] - 1)
        ret, net_ret = labels["ret"], labels["net_ret"]
        means = [
            float(one.mean()) for one in (ret, ret - filled, filled - net_ret, net_ret, labels["target"])
        ]
        counts = np.bincount(labels["fill_kind"], minlength=len(FILL_KINDS)).tolist()
        return cls._make([*means, dict(zip(FILL_KINDS, counts, strict=True))])

    @property
    def all_at_prints(self) -> bool:
        return not (self.kinds.get("trades") or self.kinds.get("quotes"))

    @property
    def all_from_trades(self) -> bool:
        """With candles, such fills say nothing of the spread."""
        return not (self.kinds.get("print") or self.kinds.get("quotes"))

    def ignores_spread(self, *, of_candles: bool) -> bool:
        """A candle's high is often at the ask, so with no cost a near profit barrier gains even on noise."""
        return of_candles and self.all_from_trades and abs(self.cost) < 1e-12

    def breakdown(self) -> str:
        """What the prints showed, what was taken, and what is left."""
        slipped = f"the spread took {basis_points(self.slippage)}"
        if self.all_at_prints:
            slipped = "no spread was paid"
        elif self.slippage < 0:
            slipped = f"the fills were {basis_points(-self.slippage)} better"
        return (
            f"The prints showed {basis_points(self.ret, '+')}, {slipped} and costs took "
            f"{basis_points(self.cost)}, leaving {basis_points(self.net_ret, '+')}."
        )

    def fills(self, *, of_candles: bool) -> str:
        """Which kinds of fill were used, and how far to trust them."""
        if of_candles and self.all_from_trades:
            return _CANDLE_FILLS
        used = {kind: self.kinds[kind] for kind in _PLACES if self.kinds.get(kind)} or {"print": 1}
        places = [
            f"{_share(count / sum(used.values()))} {_PLACES[kind]}" if len(used) > 1 else _PLACES[kind]
            for kind, count in used.items()
        ]
        sentences = [f"Fills are {', '.join(places)}."]
        if "trades" in used:
            sentences.append(
                "That estimate is optimistic: real fills are likely worse."
                + " Add --quotes to fill at the bid and ask." * ("quotes" not in used)
            )
        if "print" in used:
            sentences.append(
                "Prints are not prices that a trader could get, and the bounce between bid and ask can pass "
                "for a gain." + ' For real ones, replay with fills.kind = "auto".' * self.all_at_prints
            )
        return " ".join(sentences)


def _share(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"
