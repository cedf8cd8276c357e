"""From a raw score to a probability, which stays near the base rate until the score has shown skill."""

import math

import msgspec

SLOW_KEEP, FAST_KEEP = 1 - 1 / 2000, 1 - 1 / 500
NEVER_CERTAIN = 0.005
INTERCEPT_DAMPING, SLOPE_DAMPING = 25.0, 5.0
KNOTS, MISS_PRIOR, MISS_KEEP = 10, 100.0, 1 - 1 / 1000
# In nats: the lead at which the curve and the base rate weigh the same.
EVEN_LEAD = 1.0


class Mean(msgspec.Struct, array_like=True):
    """An exponentially weighted mean. A starting weight makes its starting value a prior."""

    value: float = 0.0
    weight: float = 0.0

    def add(self, value: float, keep: float) -> None:
        self.weight = self.weight * keep + 1
        self.value += (value - self.value) / self.weight


class Curve(msgspec.Struct, array_like=True):
    """Platt's curve from a score's log-odds to a probability, fitted by one Newton step a label."""

    intercept: float = 0.0
    slope: float = 1.0
    # The fading Hessian: the information so far about the intercept, both, and the slope.
    about_intercept: float = 0.0
    about_both: float = 0.0
    about_slope: float = 0.0

    def __call__(self, score: float) -> float:
        # A score that has run the wrong way is not bet against. The model will turn by itself.
        return _sigmoid(self.intercept + max(self.slope, 0.0) * _log_odds(score))

    def learn(self, score: float, won: int) -> float:
        """Returns the chance that it gave this score before."""
        odds = _log_odds(score)
        chance = _sigmoid(self.intercept + self.slope * odds)
        information = chance * (1 - chance)
        self.about_intercept = FAST_KEEP * self.about_intercept + information
        self.about_both = both = FAST_KEEP * self.about_both + information * odds
        self.about_slope = FAST_KEEP * self.about_slope + information * odds * odds
        intercept, slope = self.about_intercept + INTERCEPT_DAMPING, self.about_slope + SLOPE_DAMPING
        step = (won - chance) / (intercept * slope - both * both)
        self.intercept += step * (slope - both * odds)
        self.slope += step * (intercept * odds - both)
        return chance


class Calibration(msgspec.Struct):
    """The base rate, the curve, and which of the two has predicted better."""

    base_rate: Mean = msgspec.field(default_factory=lambda: Mean(0.5, 2.0))
    curve: Curve = msgspec.field(default_factory=Curve)
    # The curve's mean error near each tenth of probability. This corrects it near 0 and 1, where real win
    # rates flatten more than it can.
    misses: list[Mean] = msgspec.field(
        default_factory=lambda: [Mean(0.0, MISS_PRIOR) for _ in range(KNOTS + 1)]
    )
    # The fading log-likelihood of the fitted probabilities, less that of the base rate.
    lead: float = 0.0

    def fitted(self, score: float) -> float:
        chance = self.curve(score)
        knot, beyond = int(chance * KNOTS), chance * KNOTS % 1
        return _uncertain(
            chance + (1 - beyond) * self.misses[knot].value + beyond * self.misses[knot + 1].value
        )

    def shrunk(self, fitted: float) -> float:
        """The fitted probability and the base rate, each weighted by how likely it is to be the better."""
        weight = (1 + math.tanh((self.lead - EVEN_LEAD) / 2)) / 2
        return self.base_rate.value + weight * (fitted - self.base_rate.value)

    def count(self, won: int) -> None:
        """Takes a label into the base rate alone."""
        self.base_rate.add(won, SLOW_KEEP)

    def learn(self, score: float, won: int) -> None:
        self.count(won)
        chance = self.curve.learn(score, won)
        self.misses[round(chance * KNOTS)].add(won - chance, MISS_KEEP)

    def compare(self, fitted: float, base_rate: float, won: int, uniqueness: float) -> None:
        """Takes both as they were at entry, since the curve has since learned from overlapping labels."""
        base_rate = _uncertain(base_rate)
        ratio = fitted / base_rate if won else (1 - fitted) / (1 - base_rate)
        self.lead = FAST_KEEP * self.lead + uniqueness * math.log(ratio)


def _log_odds(score: float) -> float:
    score = _uncertain(score)
    return math.log(score / (1 - score))


def _sigmoid(odds: float) -> float:
    return _uncertain((1 + math.tanh(odds / 2)) / 2)


def _uncertain(chance: float) -> float:
    return (
        NEVER_CERTAIN
        if chance < NEVER_CERTAIN
        else 1 - NEVER_CERTAIN
        if chance > 1 - NEVER_CERTAIN
        else chance
    )
