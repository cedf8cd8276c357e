"""Features as the config names them, such as "volatility" or "return_5"."""

import re

from firsttouch.engine.errors import nearest
from firsttouch.engine.operators.features import FEATURES, Feature

LONGEST_WINDOW = 10_000
MARKET_FEATURES = tuple(name for name, feature in FEATURES.items() if feature.of_market)

DEFAULT_FEATURES = (
    "return_1",
    "return_5",
    "return_20",
    "volatility",
    "volatility_ratio_10",
    "flow_5",
    "duration_5",
    "autocorrelation_20",
    "band_20",
    "side",
    "confidence",
    "hit_rate",
)


def parse_feature(name: str) -> tuple[Feature, int]:
    """The built-in feature, and the window in its name or 0. Raises ValueError for any other name."""
    if name in FEATURES and not FEATURES[name].least_window:
        return FEATURES[name], 0
    stem, window = re.fullmatch(r"(?s)(.*?)(?:_([1-9][0-9]{0,8}))?", name).groups()  # type: ignore[union-attr]
    if window and stem in FEATURES and (least := FEATURES[stem].least_window):
        if not least <= int(window) <= LONGEST_WINDOW:
            raise ValueError(f"the window of {name} must be from {least} to {LONGEST_WINDOW} bars")
        return FEATURES[stem], int(window)
    known = [f"{other}_{window or 20}" if one.least_window else other for other, one in FEATURES.items()]
    raise ValueError(f'there is no feature "{name}"; the nearest is "{nearest(name, known)}"')


def built_in_feature(name: str) -> Feature | None:
    """None for any name that one of the user's own features may have."""
    try:
        feature = parse_feature(name)[0]
    except ValueError:
        return None
    return feature if feature.reserved else None
