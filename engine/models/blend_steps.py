"""The compiled arithmetic of the logistic models: standardising, predicting and learning.

Each member is a Bayesian logistic regression that keeps a mean and a variance for every weight, and takes one
Laplace step a label. So a weight moves fast while little is known of it, and needs no learning rate.
Nothing here is reordered or threaded, so the same inputs give the same bits.
"""

import math

from firsttouch.engine.operators.compiled import compiled, entry_point
from firsttouch.engine.operators.own_columns import LARGEST_FEATURE
from firsttouch.engine.operators.record import Floats

# The rows of `plan`, with a column for each standardised input, and the ways in which one takes the side.
SOURCE, NEUTRAL, SIGNING = range(3)
PLAIN, SIGNED_THEN_SCALED, SCALED_THEN_SIGNED = range(3)
# The rows of `scaler`, with the same columns.
COUNT, MEAN, VARIANCE = range(3)
# The columns of `members`, with a row for each.
PRIOR, BUMP_PRIOR, FORGETTING, LOG_PRIOR = range(4)

SCALER_MEMORY = 5000.0
# One gap can be hundreds of standard deviations. It must not undo the weights, or flatten all later values.
CLIP, SCALER_CLIP, COUNT_TO_CLIP = 3.0, 20.0, 30
INTERCEPT_PRIOR, INTERCEPT_DRIFT = 0.5, 0.1
# Bell curves at -1, 0 and +1 deviations, lowered so that they average about 0.
BUMPS, BUMP_WIDTH, BUMP_MEAN = 3, 0.5, 0.3
LOSS_KEEP = 1 - 1 / 500
NEVER_CERTAIN = 1e-9


@compiled
def _standardise(
    features: Floats, side: int, volatile: bool, observe: bool, plan: Floats, scaler: Floats, inputs: Floats
) -> None:
    """Fills `inputs` with the standardised ones, the signed ones again times the regime, and the regime."""
    regime, extra = 0.5 if volatile else -0.5, plan.shape[1]
    for column in range(plan.shape[1]):
        value, signing = features[int(plan[SOURCE, column])], plan[SIGNING, column]
        scaled = 0.0
        # A missing value counts as the mean, which says nothing.
        if abs(value) <= LARGEST_FEATURE:
            if signing == SIGNED_THEN_SCALED:
                value = side * (value - plan[NEUTRAL, column])
            if observe:
                _observe(scaler, column, value)
            if scaler[VARIANCE, column] > 0:
                scaled = (value - scaler[MEAN, column]) / math.sqrt(scaler[VARIANCE, column])
                scaled = min(max(scaled, -CLIP), CLIP)
        inputs[column] = side * scaled if signing == SCALED_THEN_SIGNED else scaled
        if signing != PLAIN:
            inputs[extra] = regime * inputs[column]
            extra += 1
    inputs[extra] = regime


@entry_point
def predict(
    features: Floats,
    side: int,
    volatile: bool,
    observe: bool,
    inputs: Floats,
    plan: Floats,
    scaler: Floats,
    members: Floats,
    weights: Floats,
    losses: Floats,
) -> float:
    """The blend's chance. Fills `inputs`, which end with each member's. An outsider's is already there."""
    _standardise(features, side, volatile, observe, plan, scaler, inputs)
    linear = len(inputs) - len(members)
    for member in range(weights.shape[1]):
        inputs[linear + member] = _chance(inputs, linear, weights, member)[0]
    best = -math.inf
    for member in range(len(losses)):
        best = max(best, members[member, LOG_PRIOR] - losses[member])
    votes = voters = 0.0
    for member in range(len(losses)):
        say = math.exp(members[member, LOG_PRIOR] - losses[member] - best)
        votes += say * inputs[linear + member]
        voters += say
    return votes / voters


@entry_point
def learn(
    inputs: Floats, linear: int, won: bool, weight: float, members: Floats, weights: Floats, losses: Floats
) -> bool:
    """Judges the members by their chances at entry, if `inputs` has those, and then teaches them.

    False if the inputs do not fit, as those from a damaged snapshot may not.
    """
    total = 0.0
    for position in range(len(inputs)):
        total += inputs[position]
    if len(inputs) < linear or not math.isfinite(total):
        return False
    # Their chances now would flatter the fastest, which has since learned from overlapping labels.
    for member in range(min(len(losses), len(inputs) - linear)):
        given = inputs[linear + member] if won else 1 - inputs[linear + member]
        losses[member] = LOSS_KEEP * losses[member] - weight * math.log(max(given, NEVER_CERTAIN))
    for member in range(weights.shape[1]):
        chance, doubt = _chance(inputs, linear, weights, member)
        information = weight * chance * (1 - chance)
        damping = 1 / (1 + information * doubt)
        step, narrowing = weight * ((1.0 if won else 0.0) - chance) * damping, information * damping
        # Each weight fades towards its prior, so that the member follows change.
        fading = min(weight * members[member, FORGETTING], 1.0)
        for term in range(weights.shape[2]):
            prior = members[member, PRIOR if term <= linear else BUMP_PRIOR] if term else INTERCEPT_DRIFT
            if prior == 0:
                break
            gain = weights[1, member, term] * _term(inputs, linear, term)
            mean = weights[0, member, term] + gain * step
            variance = max(weights[1, member, term] - narrowing * gain * gain, 0.0)
            weights[0, member, term] = mean * (1 - fading / 2) if term else mean
            weights[1, member, term] = variance + fading * (prior - variance)
    return True


@compiled
def _observe(scaler: Floats, column: int, value: float) -> None:
    count = min(scaler[COUNT, column] + 1, SCALER_MEMORY)
    deviation, variance = value - scaler[MEAN, column], scaler[VARIANCE, column]
    if count > COUNT_TO_CLIP and variance > 0:
        limit = SCALER_CLIP * math.sqrt(variance)
        deviation = min(max(deviation, -limit), limit)
    scaler[COUNT, column] = count
    scaler[MEAN, column] += deviation / count
    scaler[VARIANCE, column] = (1 - 1 / count) * (variance + deviation * deviation / count)


@compiled
def _chance(inputs: Floats, linear: int, weights: Floats, member: int) -> tuple[float, float]:
    """The member's chance, and the variance of its log-odds, which draws that chance towards a half."""
    odds = doubt = 0.0
    for term in range(weights.shape[2]):
        # The terms that a member does not use come last, and never get a variance.
        if weights[1, member, term] == 0:
            break
        value = _term(inputs, linear, term)
        odds += weights[0, member, term] * value
        doubt += weights[1, member, term] * value * value
    odds /= math.sqrt(1 + math.pi / 8 * doubt)
    return 1 / (1 + math.exp(min(-odds, 700.0))), doubt


@compiled
def _term(inputs: Floats, linear: int, term: int) -> float:
    """What a weight multiplies: 1, then the linear inputs, then the bumps of each standardised one."""
    if term <= linear:
        return float(inputs[term - 1]) if term else 1.0
    bump = term - linear - 1
    distance = (inputs[bump // BUMPS] - (bump % BUMPS - 1)) / BUMP_WIDTH
    return math.exp(-distance * distance / 2) - BUMP_MEAN
