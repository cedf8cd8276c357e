"""The compiled parts of the meta-model, as objects that a test can drive step by step."""

from functools import cache

from numba import njit

import firsttouch as ft
from firsttouch.engine.models import calibration, gate, sizing
from firsttouch.engine.operators.signals import SIGNAL


@cache
def from_python(function):
    return njit(lambda *arguments: function(*arguments))


class Holdings:
    def __init__(self):
        self.record, self.bets = gate.HOLDINGS.zeros(1)[0], {}

    def fill_entry(self, key, price):
        from_python(gate.fill_entry)(self.record, self.bets[key], price)


class Gate:
    def __init__(self, is_pooled=False):
        self.record = gate.GATE.zeros(1)[0]
        gate.start(self.record, is_pooled=is_pooled)

    @property
    def trusted(self):
        return bool(self.record["trusted"])

    @property
    def wealths(self):
        return self.record["wealths"].tolist()

    def status(self):
        return gate.status(self.record)

    def propose(self, holdings, key, side, size, usual_move, exit_cost):
        holdings.bets[key] = bet = gate.BET.zeros(1)[0]
        bet["side"], bet["exit_cost"] = side, exit_cost
        from_python(gate.propose)(self.record, holdings.record, bet, size, usual_move)

    def settle(self, holdings, key, net_ret):
        from_python(gate.settle)(self.record, holdings.record, holdings.bets.pop(key), net_ret)

    def close_bar(self, holdings, mark):
        from_python(gate.close_bar)(self.record, holdings.record, mark)


class Sizer:
    def __init__(self, **config):
        self.records = sizing.SIZER.zeros(1)[0], sizing.PAYOFFS.zeros(1)[0]
        sizing.configure(self.records[0], ft.Config(**config), is_pooled=False)

    def size(self, probability, target, spread):
        return from_python(sizing.size)(*self.records, probability, target, spread)

    def learn(self, won, ret, net_ret, target, spread):
        signal = SIGNAL.zeros(1)[0]
        signal["outcome"]["meta_label"], signal["outcome"]["net_ret"] = won, net_ret
        signal["ending"]["ret"], signal["target"], signal["spread"] = ret, target, spread
        from_python(sizing.learn)(*self.records, signal)


def untaught_probability(score, base_rate):
    """What a calibration gives that has learned only its base rate."""
    record = calibration.CALIBRATION.zeros(1)[0]
    calibration.start(record)
    record["base_rate"]["value"] = base_rate
    return from_python(calibration.shrunk)(record, from_python(calibration.fitted)(record, score))
