"""From each signal's score to its probability and size, and from its label to what is learned. Compiled.

A score from before `trained_until` is in sample. It flatters the model, so it is no evidence for the
calibration or the gate.
"""

from firsttouch.engine.kernel.records import BAR_CLOSED, ENTRY_FILLED, LABELLED, SIGNAL_MADE
from firsttouch.engine.models import calibration, gate, sizing
from firsttouch.engine.operators.barriers import BREAK
from firsttouch.engine.operators.compiled import compiled, inlined
from firsttouch.engine.operators.record import FLOAT, INT, Record, Records, RecordType

# All of a symbol's or a pool's meta-model but its classifier.
META_MODEL = RecordType(calibration=calibration.CALIBRATION, payoffs=sizing.PAYOFFS, gate=gate.GATE)

# There is one for each symbol. A pool's model lies in that of one of its members, which is their `owner`.
LABELLER = RecordType(
    has_model=INT,
    owner=INT,
    is_gated=INT,
    trained_until=INT,
    holdings=gate.HOLDINGS,
    sizer=sizing.SIZER,
    model=META_MODEL,
)

# The fields of a signal that its model sets.
PREDICTED = ["score", "probability", "bet_size", "base_rate", "trusted"]

# There is one for each signal's row. It is open from the signal to its label, unless the model changes.
PREDICTION = RecordType(
    is_open=INT,
    # The probability before it was shrunk to the base rate.
    fitted=FLOAT,
    is_proposed=INT,
    bet=gate.BET,
)


@inlined
def run(updates: Records, signals: Records, predictions: Records, labellers: Records) -> None:
    """Takes the loop's updates in order. Each new signal has its score."""
    for position in range(len(updates)):
        update = updates[position]
        labeller = labellers[update.symbol]
        if not labeller.has_model:
            continue
        model = labellers[labeller.owner].model
        if update.what == BAR_CLOSED:
            gate.close_bar(model.gate, labeller.holdings, update.mark)
            continue
        signal, prediction = signals[update.signal], predictions[update.signal]
        if update.what == SIGNAL_MADE:
            _predict(labeller, model, signal, prediction)
        elif update.what == ENTRY_FILLED and prediction.is_proposed:
            order = signal.entry_order
            gate.fill_entry(labeller.holdings, prediction.bet, order.price / order.adjustment)
        elif update.what == LABELLED and prediction.is_open:
            _learn(labeller, model, signal, prediction)


@compiled
def _predict(labeller: Record, model: Record, signal: Record, prediction: Record) -> None:
    sizer, payoffs = labeller.sizer, model.payoffs
    prediction.is_open, prediction.fitted = True, calibration.fitted(model.calibration, signal.score)
    signal.probability = calibration.shrunk(model.calibration, prediction.fitted)
    size = sizing.size(sizer, payoffs, signal.probability, signal.target, signal.spread)
    prediction.is_proposed = size > 0 and signal.entry_ts >= labeller.trained_until
    if prediction.is_proposed:
        bet = prediction.bet
        bet.side, bet.exit_cost = signal.side, sizing.exit_cost(sizer, payoffs, signal.spread)
        gate.propose(model.gate, labeller.holdings, bet, size, sizing.usual_move(payoffs, signal.target))
    signal.bet_size = size if model.gate.trusted or not labeller.is_gated else 0.0
    signal.base_rate, signal.trusted = model.calibration.base_rate.value, model.gate.trusted


@compiled
def _learn(labeller: Record, model: Record, signal: Record, prediction: Record) -> None:
    """A bet that a break ended teaches nothing, and what it had shown while it ran is taken back."""
    teaches, won = signal.ending.barrier != BREAK, float(signal.outcome.meta_label)
    if teaches:
        calibration.learn_base_rate(model.calibration, won)
        sizing.learn(labeller.sizer, model.payoffs, signal)
    if teaches and signal.entry_ts >= labeller.trained_until:
        calibration.learn_curve(model.calibration, signal.score, won)
        uniqueness = signal.ending.uniqueness
        calibration.compare(model.calibration, prediction.fitted, signal.base_rate, won, uniqueness)
    if prediction.is_proposed:
        gate.settle(model.gate, labeller.holdings, prediction.bet, signal.outcome.net_ret if teaches else 0.0)
    prediction.is_open = prediction.is_proposed = False
