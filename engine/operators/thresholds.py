"""How far a bar must go: a fixed amount, one adjusted to a mean bar length, or López de Prado's rule.

"auto" is a controller. Each weighted tick shrinks the threshold by exp(-gain / T) and each close grows it
by exp(gain), so it can only stay put if bars average T ticks. The gain starts high, settles low, so that
bar lengths still follow the flow, and goes high again while bars are far too short or too long.
"""

import math

import numpy as np

from firsttouch.engine.config.durations import DAY, NEVER, SECOND, parse_duration, sessions_in
from firsttouch.engine.config.settings import Bars
from firsttouch.engine.operators import bars, trading_time
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Record, Records, RecordType, unstored

FIXED, AUTO, BOOK = range(3)

# An imbalance wanders, so its threshold must follow faster than that of a sum that only grows.
SETTLED_GAIN, SETTLED_IMBALANCE_GAIN = 0.01, 0.05
PACE_WEIGHT = 0.05
SHORTEST_PACE, LONGEST_PACE = 0.4, 2.5
STALLED = 10
LOWEST, HIGHEST = 1e-200, 1e200

ROUND_DURATIONS = np.array(
    [
        parse_duration(f"{count}{unit}")
        for unit, counts in {
            "ms": (1, 2, 5, 10, 20, 50, 100, 200, 500),
            "s": (1, 2, 5, 10, 15, 30),
            "min": (1, 2, 5, 10, 15, 30),
            "h": (1, 2, 4, 6, 12),
            "d": (1, 2, 4, 7, 14, 28, 56, 112, 224, 448),
        }.items()
        for count in counts
    ]
)

THRESHOLD = RecordType(
    params=unstored(
        mode=INT, fixed=FLOAT, duration=INT, ticks_per_bar=INT, bar_weight=FLOAT, tick_keep=FLOAT
    ),
    seeded=INT,
    # Until seeded: ticks since the first that counted, and their total and largest weight or wait.
    sample=RecordType(ticks=INT, total=FLOAT, largest=FLOAT),
    # Time bars: the current bar's length, and where it ends.
    duration=INT,
    ends_at=INT,
    # "auto": recent bar lengths over the length asked for, and bars since that was last far from 1.
    pace=FLOAT,
    steady_bars=INT,
    at_open=FLOAT,
    # "book": the expected bar length, and flows for each tick.
    expected_ticks=FLOAT,
    expected_flow=FLOAT,
    expected_counterflow=FLOAT,
)


def configure(threshold: Record, settings: Bars, *, has_session: bool) -> None:
    given = settings.threshold
    if settings.kind == "tick" and given == "auto":
        given = float(settings.ticks_per_bar)
    mode = {"auto": AUTO, "book": BOOK}.get(str(given), FIXED)
    duration = 0
    if isinstance(given, str) and mode == FIXED:
        duration = (has_session and sessions_in(given) * DAY) or parse_duration(given)
    threshold["params"] = (
        mode,
        given if isinstance(given, float) else math.inf,
        duration,
        settings.ticks_per_bar,
        2 / (settings.book_bars + 1),
        1 - 2 / (settings.book_ticks + 1),
    )


@compiled
def start(threshold: Record, bar: Record) -> None:
    params = threshold.params
    threshold.ends_at, threshold.pace = NEVER, 1.0
    threshold.sample.ticks, threshold.sample.total, threshold.sample.largest = 0, 0.0, 0.0
    threshold.seeded = params.mode == FIXED
    bar.threshold, bar.decay = params.fixed, 1.0
    bar.review_at = NEVER


@compiled
def review(threshold: Record, bar: Record, hours: Records, ts: int, wait: int, weight: float) -> None:
    """Looks at the bar that a tick has just joined: sets the first threshold once there are ticks enough,
    speeds up the decay of a bar that runs too long, and fixes where a time bar ends."""
    timed = bar.params.style == bars.TIME
    sample, length = threshold.sample, threshold.params.ticks_per_bar
    if not threshold.seeded:
        if timed or sample.ticks or bar.flow or bar.counterflow:
            step = wait if timed else weight
            sample.ticks, sample.total, sample.largest = (
                sample.ticks + 1,
                sample.total + step,
                max(sample.largest, step),
            )
        if sample.ticks and (bar.ticks if threshold.params.mode == BOOK else sample.ticks) >= length:
            _seed(threshold, bar)
    elif bar.ticks >= bar.review_at:
        bar.review_at += length
        threshold.steady_bars = 0
        _set_decay(threshold, bar)
        if timed:
            threshold.ends_at = min(
                threshold.ends_at, trading_time.end_of_bar(hours, ts, _round_duration(bar.threshold))
            )
    if timed and threshold.seeded and threshold.ends_at == NEVER:
        threshold.duration = threshold.params.duration or _round_duration(bar.threshold)
        threshold.ends_at = trading_time.end_of_bar(hours, ts, threshold.duration)


@compiled
def rescale(threshold: Record, bar: Record, size_ratio: float) -> None:
    """A threshold in shares follows a split, also one that the config fixed."""
    if bar.params.per_size:
        bar.threshold *= size_ratio
        threshold.at_open *= size_ratio
        threshold.expected_flow *= size_ratio
        threshold.expected_counterflow *= size_ratio
        threshold.sample.total *= size_ratio
        threshold.sample.largest *= size_ratio


@compiled
def in_force(threshold: Record, bar: Record) -> float:
    """The threshold as the bars table shows it: seconds for time bars."""
    return float(threshold.duration / SECOND if bar.params.style == bars.TIME else bar.threshold)


@compiled
def learn(threshold: Record, bar: Record) -> None:
    """Sets the next bar's threshold from the bar that has just closed."""
    params = threshold.params
    threshold.ends_at = NEVER
    if params.mode == AUTO:
        least = float(ROUND_DURATIONS[0]) if bar.params.style == bars.TIME else LOWEST
        gain = _gain(threshold, bar)
        # Ticks that weighed nothing lower the threshold now, by at most two bars' worth of decay.
        decayed = max(
            threshold.at_open * math.pow(bar.decay, float(bar.ticks)), bar.threshold * math.exp(-2 * gain)
        )
        bar.threshold = min(max(min(decayed, bar.threshold) * math.exp(gain), least), HIGHEST)
        threshold.at_open = bar.threshold
        threshold.pace += PACE_WEIGHT * (bar.ticks / params.ticks_per_bar - threshold.pace)
        steady = SHORTEST_PACE < threshold.pace < LONGEST_PACE
        threshold.steady_bars = threshold.steady_bars + 1 if steady else 0
        _set_decay(threshold, bar)
        bar.review_at = STALLED * params.ticks_per_bar
    elif params.mode == BOOK:
        threshold.expected_ticks += params.bar_weight * (bar.ticks - threshold.expected_ticks)
        _expect(threshold, bar, 1 - math.pow(params.tick_keep, float(bar.ticks)))


@compiled
def _seed(threshold: Record, bar: Record) -> None:
    threshold.seeded = True
    if threshold.params.mode == BOOK:
        threshold.expected_ticks = threshold.params.ticks_per_bar
        _expect(threshold, bar, 1.0)
        return
    sample, length = threshold.sample, threshold.params.ticks_per_bar
    # An opening auction or a night among the first ticks says nothing of the rest.
    outlier = sample.largest if sample.largest < sample.total else 0.0
    usual = (sample.total - outlier) / (sample.ticks - (outlier > 0))
    if bar.params.style == bars.TIME:
        bar.threshold = max(usual * length, ROUND_DURATIONS[0])
    elif bar.params.style == bars.PLAIN:
        bar.threshold = min(usual * length, bar.flow)
    else:
        # The first signed flow may be small by chance, so take at least what random signs would give.
        by_chance = usual * (length / 2 if bar.params.style == bars.RUN else math.sqrt(length))
        bar.threshold = max(max(abs(bar.flow), bar.counterflow) - outlier, by_chance)
    threshold.at_open, bar.review_at = HIGHEST, bar.ticks + length
    _set_decay(threshold, bar)


@compiled
def _expect(threshold: Record, bar: Record, weight: float) -> None:
    threshold.expected_flow += weight * (bar.flow / bar.ticks - threshold.expected_flow)
    threshold.expected_counterflow += weight * (bar.counterflow / bar.ticks - threshold.expected_counterflow)
    bar.threshold = threshold.expected_ticks * max(
        abs(threshold.expected_flow), threshold.expected_counterflow
    )


@compiled
def _gain(threshold: Record, bar: Record) -> float:
    settled = SETTLED_IMBALANCE_GAIN if bar.params.style == bars.IMBALANCE else SETTLED_GAIN
    return float(max(settled, 1 / (threshold.steady_bars + 3)))


@compiled
def _set_decay(threshold: Record, bar: Record) -> None:
    bar.decay = math.exp(-_gain(threshold, bar) / threshold.params.ticks_per_bar)
    # A time bar's flow stays at zero, so a threshold that decayed to zero would close it.
    bar.threshold = max(bar.threshold, LOWEST)


@compiled
def _round_duration(nanoseconds: float) -> int:
    for duration in ROUND_DURATIONS:
        if duration * 1.4 >= nanoseconds:
            return int(duration)
    return int(ROUND_DURATIONS[-1])
