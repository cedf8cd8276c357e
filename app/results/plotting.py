"""`result.plot()`: one symbol's price, with its signals and where they ended."""

from html import escape
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.engine.errors import ConfigError, InputError
from firsttouch.engine.tables import to_frame
from firsttouch.formatting import plural
from firsttouch.report import require_extra
from firsttouch.results.reader import ResultReader, ResultSource, chosen_symbols

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

MOST_PRICES = 4_000
MOST_SIGNALS = 500

_ENTRY = ["event_id", "entry_ts", "entry_price", "side", "target"]
_EXIT = ["exit_ts", "exit_price", "barrier", "net_ret"]
_SIDES = {1: ("long", "triangle-up"), -1: ("short", "triangle-down")}
_BARRIERS = {"profit_take": ("#009e73", "circle"), "stop_loss": ("#d55e00", "x")}
_OTHER_END = ("#7a7a7a", "square")


def plot(source: ResultSource, symbol: str | None = None, start: Any = None, end: Any = None) -> "Figure":
    if find_spec("plotly") is None:
        require_extra()
    import plotly.graph_objects as go

    results = ResultReader(source)
    known = [name for name, counts in results.run["symbols"].items() if counts["bars"] or counts["signals"]]
    if not known:
        raise InputError("this run has no bars to plot; its summary says why")
    name = chosen_symbols(None if symbol is None else [symbol], known, "bars")[0]
    first, last = _time("start", start, pd.Timestamp.min), _time("end", end, pd.Timestamp.max)

    def rows(table: str, columns: list[str], time: str) -> pd.DataFrame:
        whole = results.table(table, ["symbol", *columns])
        frame = to_frame(whole.filter(pc.equal(whole["symbol"], name)).select(columns))
        for column in frame.select_dtypes("datetimetz"):
            frame[column] = frame[column].dt.tz_localize(None)
        return frame[frame[time].between(first, last)]

    bars = rows("bars", ["ts", "close"], "ts")
    labels, still_open = rows("labels", _ENTRY + _EXIT, "entry_ts"), rows("open", _ENTRY, "entry_ts")
    signals = pd.concat([labels, still_open], ignore_index=True).sort_values("entry_ts", kind="stable")
    if bars.empty and signals.empty:
        raise InputError(f"{name!r} has no bars or signals between start = {start!r} and end = {end!r}")
    title = f"{_as_text(name)}: {plural(len(bars), 'bar')}, {plural(len(signals), 'signal')}"
    if len(signals) > MOST_SIGNALS:
        title += f", of which {MOST_SIGNALS} are shown. Give start and end to see all of a stretch"
        signals = signals.iloc[np.linspace(0, len(signals) - 1, MOST_SIGNALS).astype(int)]

    line = bars.iloc[_extremes(bars["close"].to_numpy())]
    price = go.Scatter(
        name="close",
        x=line["ts"],
        y=line["close"],
        mode="lines",
        line={"color": "#8a9bb0", "width": 1.2},
        hovertemplate="%{x}<br>close %{y}<extra></extra>",
    )
    times = np.concatenate([bars["ts"], signals["entry_ts"], signals["exit_ts"].dropna()])
    layout = {
        "title": {"text": title, "font": {"size": 15}},
        "template": "simple_white",
        "xaxis": {"title": {"text": "UTC"}, "type": "date", "rangebreaks": _pauses(times)},
        "yaxis": {"title": {"text": "price"}},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "margin": {"t": 90, "r": 20},
    }
    size = 8 if len(signals) <= 100 else 5
    return go.Figure([price, *_ends(signals, size - 1), *_entries(signals, size)], layout)


def _time(keyword: str, value: Any, default: pd.Timestamp) -> pd.Timestamp:
    """In UTC, without its zone."""
    if value is None:
        return default
    try:
        time: pd.Timestamp = pd.Timestamp(value)
    except (ValueError, TypeError):
        raise ConfigError(f'{keyword} = {value!r:.60}: expected a time, such as "2024-01-02 15:00"') from None
    return time.tz_convert(None) if time.tz else time


def _extremes(prices: NDArray[np.float64]) -> NDArray[np.intp]:
    """Few enough rows to draw: the ends, and the lowest and the highest of each stretch."""
    if len(prices) <= MOST_PRICES:
        return np.arange(len(prices))
    width = -(-len(prices) // (MOST_PRICES // 2 - 1))
    stretches = np.pad(prices, (0, -len(prices) % width), "edge").reshape(-1, width)
    starts = np.arange(len(stretches)) * width
    return np.unique([0, len(prices) - 1, *starts + stretches.argmin(1), *starts + stretches.argmax(1)])


def _pauses(times: NDArray[np.datetime64]) -> list[dict[str, Any]]:
    """Nights and weekends that would take much of the axis, to be cut out of it."""
    times = np.unique(times.astype("datetime64[ms]"))
    if len(times) < 3:
        return []
    gaps = np.diff(times)
    longest_kept = max(np.timedelta64(1, "h"), 20 * np.median(gaps), (times[-1] - times[0]) / 200)
    margin = np.timedelta64(1, "s")
    return [
        {"bounds": [str(times[row] + margin), str(times[row + 1] - margin)]}
        for row in np.flatnonzero(gaps > longest_kept)
    ]


def _entries(signals: pd.DataFrame, size: int) -> list[dict[str, Any]]:
    return [
        {
            "type": "scatter",
            "name": name,
            "x": own["entry_ts"],
            "y": own["entry_price"],
            "mode": "markers",
            "marker": {"color": "#1f3b5c", "size": size, "symbol": shape},
            "hovertext": list(map(_described, own.itertuples())),
            "hoverinfo": "text",
        }
        for side, (name, shape) in _SIDES.items()
        if len(own := signals[signals["side"] == side])
    ]


def _ends(signals: pd.DataFrame, size: int) -> list[dict[str, Any]]:
    """For each barrier, lines from the entries, and marks at the exits."""
    traces: list[dict[str, Any]] = []
    for barrier, own in signals.groupby("barrier"):
        colour, shape = _BARRIERS.get(str(barrier), _OTHER_END)
        shared = {"type": "scatter", "name": barrier, "legendgroup": barrier}
        lines = {
            "x": own[["entry_ts", "exit_ts", "exit_ts"]].to_numpy().ravel(),
            "y": own[["entry_price", "exit_price"]].assign(gap=np.nan).to_numpy().ravel(),
            "mode": "lines",
            "line": {"color": colour, "width": 1},
            "hoverinfo": "skip",
            "showlegend": False,
        }
        marks = {
            "x": own["exit_ts"],
            "y": own["exit_price"],
            "mode": "markers",
            "marker": {"color": colour, "size": size, "symbol": shape},
            "hovertext": list(map(_described, own.itertuples())),
            "hoverinfo": "text",
        }
        traces += [shared | lines, shared | marks]
    return traces


def _described(signal: Any) -> str:
    lines = [] if pd.isna(signal.event_id) else [_as_text(signal.event_id)]
    entry = f"{signal.entry_price:.8g}, {signal.entry_ts:%Y-%m-%d %H:%M:%S}"
    lines.append(f"{_SIDES[signal.side][0]} at {entry}, target {signal.target:.3%}")
    if pd.isna(signal.barrier):
        return "<br>".join([*lines, "still open"])
    ending = f"{signal.exit_price:.8g}, {signal.exit_ts:%Y-%m-%d %H:%M:%S}"
    return "<br>".join([*lines, f"{signal.barrier} at {ending}, net {signal.net_ret:+.3%}"])


def _as_text(text: str) -> str:
    """Plotly reads tags, and TeX between dollar signs."""
    return escape(text, quote=False).replace("$", "&#36;")
