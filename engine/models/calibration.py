"""From a raw score to a probability, which stays near the base rate until the score has shown skill."""

import math

import numpy as np

from firsttouch.engine.models import means
from firsttouch.engine.models.means import MEAN, SLOW_KEEP
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, Field, Record, RecordType

FAST_KEEP = 1 - 1 / 500
NEVER_CERTAIN = 0.005
INTERCEPT_DAMPING, SLOPE_DAMPING = 25.0, 5.0
KNOTS, MISS_PRIOR, MISS_KEEP = 10, 100.0, 1 - 1 / 1000
# In nats: the lead at which the curve and the base rate weigh the same.
EVEN_LEAD = 1.0

# Platt's curve from a score's log-odds to a probability, fitted by one Newton step a label. The last three
# are the fading Hessian: the information so far about the intercept, both, and the slope.
CURVE = RecordType(intercept=FLOAT, slope=FLOAT, about_intercept=FLOAT, about_both=FLOAT, about_slope=FLOAT)

CALIBRATION = RecordType(
    base_rate=MEAN,
    curve=CURVE,
    # The curve's mean error near each tenth of probability. This corrects it near 0 and 1, where real win
    # rates flatten more than it can.
    misses=Field(MEAN, KNOTS + 1),
    # The fading log-likelihood of the fitted probabilities, less that of the base rate.
    lead=FLOAT,
)


def start(calibration: Record) -> None:
    calibration["base_rate"], calibration["curve"]["slope"] = (0.5, 2.0), 1.0
    calibration["misses"]["weight"] = MISS_PRIOR


@compiled
def fitted(calibration: Record, score: float) -> float:
    curve, misses = calibration.curve, calibration.misses
    # A score that has run the wrong way is not bet against. The model will turn by itself.
    chance = _sigmoid(curve.intercept + max(curve.slope, 0.0) * _log_odds(score))
    knot = int(chance * KNOTS)
    beyond = chance * KNOTS - knot
    return _uncertain(chance + (1 - beyond) * misses[knot].value + beyond * misses[knot + 1].value)


@compiled
def shrunk(calibration: Record, fitted: float) -> float:
    """The fitted probability and the base rate, each weighted by how likely it is to be the better."""
    weight = (1 + math.tanh((calibration.lead - EVEN_LEAD) / 2)) / 2
    return float(calibration.base_rate.value + weight * (fitted - calibration.base_rate.value))


@compiled
def learn_base_rate(calibration: Record, won: float) -> None:
    means.add(calibration.base_rate, won, SLOW_KEEP)


@compiled
def learn_curve(calibration: Record, score: float, won: float) -> None:
    curve, odds = calibration.curve, _log_odds(score)
    chance = _sigmoid(curve.intercept + curve.slope * odds)
    information = chance * (1 - chance)
    curve.about_intercept = FAST_KEEP * curve.about_intercept + information
    curve.about_both = both = FAST_KEEP * curve.about_both + information * odds
    curve.about_slope = FAST_KEEP * curve.about_slope + information * odds * odds
    intercept, slope = curve.about_intercept + INTERCEPT_DAMPING, curve.about_slope + SLOPE_DAMPING
    step = (won - chance) / (intercept * slope - both * both)
    curve.intercept += step * (slope - both * odds)
    curve.slope += step * (intercept * odds - both)
    means.add(calibration.misses[int(np.rint(chance * KNOTS))], won - chance, MISS_KEEP)


@compiled
def compare(calibration: Record, fitted: float, base_rate: float, won: float, uniqueness: float) -> None:
    """Takes both as they were at entry, since the curve has since learned from overlapping labels."""
    base_rate = _uncertain(base_rate)
    ratio = fitted / base_rate if won else (1 - fitted) / (1 - base_rate)
    calibration.lead = FAST_KEEP * calibration.lead + uniqueness * math.log(ratio)


@compiled
def _log_odds(score: float) -> float:
    score = _uncertain(score)
    return math.log(score / (1 - score))


@compiled
def _sigmoid(odds: float) -> float:
    return _uncertain((1 + math.tanh(odds / 2)) / 2)


@compiled
def _uncertain(chance: float) -> float:
    """Also for NaN, since a chance picks a knot and compiled code checks no index."""
    return min(chance, 1 - NEVER_CERTAIN) if chance > NEVER_CERTAIN else NEVER_CERTAIN
