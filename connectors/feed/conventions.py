"""Where an exchange departs from what ccxt promises of them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from firsttouch.connectors.feed.rows import MILLISECOND, Row

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Conventions:
    """What one exchange's trades mean, and how its history is paged."""

    amount: Literal["contracts", "face", "underlying"] | None = None
    """What a contract's `amount` counts. "face" is the underlying, or the quote currency if it is inverse.

    None is not known, and taken as contracts, which is ccxt's rule.
    """
    same_ids: bool = False
    """Whether the history and the websocket give the same trades under the same ids."""
    watch_params: Params = field(default_factory=dict)
    page_size: int | None = None
    since_params: Params = field(default_factory=dict)
    page_from: Callable[[Row], Params] | None = None
    """Asks for the page that starts with this trade. Without it, that is asked for by time."""
    page_before: Callable[[Row], Params] | None = None
    """For a history that can only be paged backwards."""


_BY_EXCHANGE = {
    "apex": Conventions("face"),
    # Its public history has only aggregate trades, so those are watched too.
    "binance": Conventions(
        "contracts",
        same_ids=True,
        watch_params={"name": "aggTrade"},
        page_size=1000,
        page_from=lambda trade: {"fromId": trade.id},
    ),
    "bitget": Conventions("underlying"),
    "bitrue": Conventions("face"),
    "bybit": Conventions("face", same_ids=True),
    "coinbase": Conventions(
        "contracts",
        same_ids=True,
        page_size=1000,
        page_before=lambda trade: {"start": "0", "until": trade.ts // MILLISECOND + 1000},
    ),
    "coinbaseexchange": Conventions(
        same_ids=True, page_size=1000, page_before=lambda trade: {"after": trade.id}
    ),
    "coinbaseinternational": Conventions("contracts"),
    "deribit": Conventions("face", same_ids=True, page_size=1000, since_params={"sorting": "asc"}),
    "gate": Conventions("contracts"),
    "htx": Conventions("contracts"),
    "kraken": Conventions(same_ids=True, page_size=1000),
    "krakenfutures": Conventions("contracts"),
    "kucoin": Conventions("contracts"),
    "mexc": Conventions("contracts"),
    "okx": Conventions(
        "contracts",
        page_size=100,
        page_before=lambda trade: {"method": "publicGetMarketHistoryTrades", "after": trade.id},
    ),
    "xt": Conventions("face"),
}


def conventions_of(exchange: type) -> Conventions:
    """A branch, such as binanceusdm, has those of the class that it derives from."""
    known = (_BY_EXCHANGE[one.__name__] for one in exchange.__mro__ if one.__name__ in _BY_EXCHANGE)
    return next(known, Conventions())
