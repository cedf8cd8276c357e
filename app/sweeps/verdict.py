"""Says in words whether a sweep's best row is likely luck."""

import math
from typing import NamedTuple

from firsttouch.analysis.overfitting import FEWEST_ACTIVE_PERIODS
from firsttouch.formatting import number, plural
from firsttouch.sweeps.scoring import Scores

CONVINCING = 0.95


class Verdict(NamedTuple):
    """A headline, the sentences that support it, and whether the news is "good", "bad" or neither."""

    headline: str
    details: list[str]
    tone: str = ""

    def __str__(self) -> str:
        return " ".join([self.headline, *self.details])


def verdict(scores: Scores) -> Verdict:
    if (best := scores.best) is None:
        return Verdict("No setting can be ranked.", [_why_flat(scores)])
    sharpe, chance, rows = scores.sharpes[best], scores.deflation.chances[best], len(scores.outcomes)
    subject = f"The best of {rows:,} settings" if rows > 1 else "The only setting"
    found = (
        f"It is {scores.combinations[best].name}. The {scores.measured}'s Sharpe ratio there is "
        f"{number(sharpe, '+.3f')} per {scores.period}, over {plural(len(scores.returns), 'period')}."
    )
    if math.isnan(chance):
        few = f"No setting gained or lost in {FEWEST_ACTIVE_PERIODS} periods. Give more ticks."
        return Verdict(f"{subject} cannot be told from luck.", [found, few])
    luck = (
        f"With no edge, the best of these tries would get about {scores.deflation.luck:+.3f}. The chance "
        f"that it is truly above that, its deflated Sharpe ratio, is {chance_text(chance)}; "
        f"{CONVINCING} is convincing."
    )
    details = [found, luck, *_overfitting(scores)]
    bet, of_candles = scores.outcomes[best].bet, scores.outcomes[best].of_candles
    if bet:
        details.append(f"The primary's mean bet there: {bet.breakdown()} {bet.fills(of_candles=of_candles)}")
    if sharpe <= 0:
        return Verdict(f"{subject} lost money.", details, "bad")
    if chance < CONVINCING:
        return Verdict(f"{subject} {'is likely' if chance < 0.5 else 'may well be'} luck.", details)
    if bet and bet.kinds.get("print"):
        return Verdict(f"{subject} beats luck, but with fills at the print.", details)
    if bet and bet.ignores_spread(of_candles=of_candles):
        return Verdict(f"{subject} beats luck, but paid no spread.", details)
    caution = "This allows only for the tries in this sweep. Try it on later ticks before you trust it."
    return Verdict(f"{subject} is unlikely to be luck alone.", [*details, caution], "good")


def chance_text(chance: float) -> str:
    """Rounded down, so that one just short of convincing does not read as if it were."""
    return number(chance if math.isnan(chance) else math.floor(chance * 1000) / 1000)


def _overfitting(scores: Scores) -> list[str]:
    if math.isnan(scores.pbo):
        return []
    return [
        f"The probability of backtest overfitting is {scores.pbo:.0%}: that often, the best setting on half "
        "of the periods is below the median on the rest. Picking at random gives 50%. A low one means that "
        "the ranking holds up, which is no sign of profit."
    ]


def _why_flat(scores: Scores) -> str:
    if not any(outcome.labels for outcome in scores.outcomes):
        return "None gave a label. The summary of a replay says which stage passed nothing on."
    if scores.curve == "model" and not scores.returns.any():
        return (
            "The meta-model stayed out under all of them. To rank its proposals, set meta.gate = false. "
            'To rank the primary, set curve to "primary".'
        )
    return f"The run has only {plural(len(scores.returns), 'period')} of {scores.period}, or no position."
