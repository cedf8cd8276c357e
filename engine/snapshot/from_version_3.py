"""Version 3 to 4: signals have a key of their own, and the clock learns the usual gap between ticks."""

from typing import Any


def from_version_3(body: dict[str, Any]) -> dict[str, Any]:
    tables = body["tables"]
    for name in ("signals", "primary_labels"):
        tables[name]["key"] = tables[name]["entry_seq"]
    symbols = tables["symbols"]
    symbols["gaps.seq"] = symbols["last_signal.key"] = symbols["screen.seq"]
    symbols["gaps.ts"] = symbols["clock.ts"]
    symbols["results.hit_rate_at_prints"] = symbols["results.hit_rate"]
    return body
