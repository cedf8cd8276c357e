"""Running evaluation, from the values that each signal got at entry. Totals of symbols add up."""

import math
from collections.abc import Iterable
from typing import Any, Self

import msgspec

# An exact AUC needs every value. This many bins are soon filled, and keep it within about 0.005.
BINS = 200


class Totals(msgspec.Struct):
    """Counts and sums that can be added up field by field."""

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        """A new sum, which shares nothing with its parts."""
        total = cls()
        for part in parts:
            total._take_in(part)
        return total

    def _take_in(self, part: "Totals") -> None:
        for name in self.__struct_fields__:
            mine, theirs = getattr(self, name), getattr(part, name)
            if isinstance(mine, Totals):
                mine._take_in(theirs)
            elif isinstance(mine, dict):
                mine.update({key: count + mine.get(key, 0) for key, count in theirs.items()})
            else:
                setattr(self, name, mine + theirs)


class Bets(Totals):
    """What some bets came to."""

    taken: int = 0
    wins: int = 0
    net_return: float = 0.0
    sign_reward: int = 0

    def report(self, everything: "Bets") -> dict[str, Any]:
        losses, missed = self.taken - self.wins, everything.wins - self.wins
        return {
            "tp": self.wins,
            "fp": losses,
            "fn": missed,
            "tn": everything.taken - self.taken - missed,
            "precision": _ratio(self.wins, self.taken),
            "recall": _ratio(self.wins, everything.wins),
            "f1": _ratio(2 * self.wins, self.taken + everything.wins),
            "cumulative_return": self.net_return,
            "sign_reward": self.sign_reward,
        }


class FillTotals(Totals):
    """Sums over all labels that show where the return at the prints went."""

    kinds: dict[str, int] = {}
    costs: float = 0.0
    slippage: float = 0.0
    targets: float = 0.0

    def report(self, bets: Bets) -> dict[str, Any]:
        """For the mean bet: mean_ret - mean_slippage - mean_cost = mean_net_ret."""
        return {
            "kinds": self.kinds,
            "mean_ret": _ratio(bets.net_return + self.slippage + self.costs, bets.taken),
            "mean_slippage": _ratio(self.slippage, bets.taken),
            "mean_cost": _ratio(self.costs, bets.taken),
            "mean_net_ret": _ratio(bets.net_return, bets.taken),
            "mean_target": _ratio(self.targets, bets.taken),
        }


class Forecasts(Totals):
    """How well one column of probabilities predicted `meta_label`."""

    log_loss: float = 0.0
    squared_error: float = 0.0
    # Counts by 2 x bin + outcome.
    histogram: dict[int, int] = {}

    def add(self, probability: float, won: int) -> None:
        chance = probability if won else 1 - probability
        self.log_loss -= math.log(chance) if chance > 1e-15 else math.log(1e-15)
        self.squared_error += (1 - chance) * (1 - chance)
        key = 2 * int(probability * BINS) + won
        self.histogram[key] = self.histogram.get(key, 0) + 1

    def auc(self) -> float | None:
        wins = losses = 0
        ordered_pairs = 0.0
        for bin_number in sorted({key // 2 for key in self.histogram}):
            lost, won = self.histogram.get(2 * bin_number, 0), self.histogram.get(2 * bin_number + 1, 0)
            ordered_pairs += won * (losses + lost / 2)
            wins, losses = wins + won, losses + lost
        return _ratio(ordered_pairs, wins * losses)


class ModelTotals(Totals):
    """The meta-model's record, over the labels of signals that one scored."""

    labels: int = 0
    trusted: int = 0
    # What the model's sizes took away from taking every signal whole.
    forgone: Bets = msgspec.field(default_factory=Bets)
    base_rate: Forecasts = msgspec.field(default_factory=Forecasts)
    score: Forecasts = msgspec.field(default_factory=Forecasts)
    probability: Forecasts = msgspec.field(default_factory=Forecasts)

    def add(
        self,
        score: float,
        probability: float,
        bet_size: float,
        base_rate: float,
        trusted: int,
        won: int,
        net_ret: float,
    ) -> None:
        self.labels += 1
        self.trusted += trusted
        self.base_rate.add(base_rate, won)
        self.score.add(score, won)
        self.probability.add(probability, won)
        self.forgone.net_return += (1 - bet_size) * net_ret
        if bet_size == 0:
            self.forgone.taken += 1
            self.forgone.wins += won
            self.forgone.sign_reward += (net_ret > 0) - (net_ret < 0)


class Evaluation(Totals):
    """The primary's bets beside the meta-model's."""

    primary: Bets = msgspec.field(default_factory=Bets)
    model: ModelTotals = msgspec.field(default_factory=ModelTotals)
    fills: FillTotals = msgspec.field(default_factory=FillTotals)

    def report(self) -> dict[str, Any]:
        """Plain data, with None for whatever is undefined."""
        primary, model = self.primary, self.model
        kept = Bets(
            *(a - b for a, b in zip(*map(msgspec.structs.astuple, (primary, model.forgone)), strict=True))
        )
        unexplained = _ratio(model.probability.squared_error, model.base_rate.squared_error)
        return {
            "labels": primary.taken,
            "scored_labels": model.labels,
            "fills": self.fills.report(primary),
            "primary": primary.report(primary) | {"log_loss": _ratio(model.base_rate.log_loss, model.labels)},
            "meta": kept.report(primary)
            | {"auc": model.probability.auc(), "log_loss": _ratio(model.probability.log_loss, model.labels)},
            "auc_score": model.score.auc(),
            "cumulative_r": None
            if unexplained is None
            else math.copysign(abs(1 - unexplained) ** 0.5, 1 - unexplained),
            "trusted_share": _ratio(model.trusted, model.labels),
        }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
