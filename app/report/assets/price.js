// The price charts: the whole run, and a window on it that shows each signal's barriers.

// The name and colour of each barrier code. Filled from the page's index.
const ENDINGS = [];
const MOST_POINTS = 1500;
const MOST_MARKERS = 300;
const MOST_BOXES = 60;
const SIGNALS_AT_FIRST = 5;

const range = (from, to, step = 1) =>
  Array.from({ length: Math.max(0, Math.ceil((to - from) / step)) }, (_, i) => from + i * step);

class PriceCharts {
  show(series) {
    this.series = series;
    this.signals = series.signals;
    this.x = series.close.map((_, i) => Math.min((i + 1) * series.merged, series.bars));
    let time = 0;
    this.times = series.steps.map((step) => (time += step));
    this.whole = [0, series.bars + 1];
    return this.drawWhole().then(() => this.moveTo(this.firstWindow()));
  }

  timeAt = (x) => this.times[Math.min(firstFrom(this.x, x - 0.5), this.times.length - 1)];

  firstWindow() {
    const { x, limit } = this.signals;
    if (!x.length) return this.whole;
    const first = Math.max(0, (x.length - SIGNALS_AT_FIRST) >> 1);
    const last = Math.min(first + SIGNALS_AT_FIRST, x.length) - 1;
    const margin = 0.1 * (x[last] + limit[last] - x[first]) + 2 * this.series.merged;
    return [x[first] - margin, x[last] + limit[last]];
  }

  // Closes as a line, inside a band from low to high. Past MOST_POINTS, neighbours are joined.
  priceTraces([from, to], width) {
    const { close, high, low } = this.series;
    const first = Math.max(firstFrom(this.x, from) - 1, 0);
    const end = Math.min(firstFrom(this.x, to) + 1, close.length);
    const step = Math.ceil((end - first) / MOST_POINTS);
    const groups = range(first, end, step).map((i) => [i, Math.min(i + step, end)]);
    const x = groups.map(([, j]) => this.x[j - 1]);
    const edge = { x, mode: "lines", line: { width: 0, shape: "vh" }, hoverinfo: "skip", showlegend: false };
    const band = { fill: "tonexty", fillcolor: "rgba(28,35,48,0.11)" };
    return [
      { ...edge, y: groups.map(([i, j]) => Math.min(...low.slice(i, j))) },
      { ...edge, ...band, y: groups.map(([i, j]) => Math.max(...high.slice(i, j))) },
      line(x, groups.map(([, j]) => close[j - 1]), "Close", COLOURS.ink, {
        line: { color: COLOURS.ink, width },
        text: groups.map(([, j]) => stamp(this.times[j - 1])),
        hovertemplate: "%{text} UTC<br>Bar %{x:,}, close %{y}<extra></extra>",
        showlegend: false,
      }),
    ];
  }

  describe(i) {
    const { side, entry, profit, stop, exit, ret, net, barrier, chance, size } = this.signals;
    const lines = [`${side[i] > 0 ? "Long" : "Short"} at ${entry[i]}`];
    lines.push(`Profit ${profit[i] ?? "off"}, stop ${stop[i] ?? "off"}`);
    if (chance[i] !== null) lines.push(`Probability ${chance[i]}, bet size ${size[i]}`);
    const percent = (value) => `${value > 0 ? "+" : ""}${(100 * value).toFixed(3)}%`;
    const result = exit[i] === null ? "" : ` at ${exit[i]}: ${percent(ret[i])}, or ${percent(net[i])} after fills`;
    return [...lines, ENDINGS[barrier[i]].name + result].join("<br>");
  }

  entryTraces(chosen, size) {
    const { x, entry, side } = this.signals;
    const thinned = range(0, chosen.length, Math.ceil(chosen.length / MOST_MARKERS) || 1).map((i) => chosen[i]);
    const sides = [[1, "Long entry", "triangle-up", COLOURS.accent], [-1, "Short entry", "triangle-down", COLOURS.warm]];
    return sides.map(([wanted, name, symbol, color]) => {
      const rows = thinned.filter((i) => side[i] === wanted);
      const marks = { mode: "markers", name, marker: { symbol, color, size }, hoverinfo: "text" };
      return { ...marks, x: rows.map((i) => x[i]), y: rows.map((i) => entry[i]), text: rows.map((i) => this.describe(i)) };
    });
  }

  // A box is filled from entry to first touch, and dotted on to its vertical barrier.
  boxTraces(chosen) {
    const { x, held, limit, entry, profit, stop, exit, barrier } = this.signals;
    const outline = (rows, lengths) => ({
      x: rows.flatMap((i) => [x[i], x[i] + (lengths[i] ?? limit[i])].flatMap((at) => [at, at]).concat(x[i], null)),
      y: rows.flatMap((i) => {
        const [one, other] = [profit[i] ?? entry[i], stop[i] ?? entry[i]];
        return [one, other, other, one, one, null];
      }),
      mode: "lines",
      hoverinfo: "skip",
      showlegend: false,
    });
    return ENDINGS.flatMap(({ name, colour }, code) => {
      const rows = chosen.filter((i) => barrier[i] === code);
      const touches = {
        name,
        mode: "markers",
        x: rows.map((i) => x[i] + (held[i] ?? limit[i])),
        y: rows.map((i) => exit[i] ?? entry[i]),
        text: rows.map((i) => this.describe(i)),
        hoverinfo: "text",
        marker: { color: colour, size: 9, line: { color: "#fff", width: 1 } },
      };
      return [
        { ...outline(rows, limit), line: { color: colour, width: 1, dash: "2px,3px" }, opacity: 0.5 },
        { ...outline(rows, held), line: { color: colour, width: 1 }, fill: "toself", fillcolor: `${colour}1c` },
        touches,
      ].map((trace) => ({ ...trace, legendgroup: name }));
    });
  }

  pauses(colour) {
    return this.series.pauses.map((x) => guide(x, 0, x, 1, { yref: "paper", line: { color: colour, width: 1 } }));
  }

  async drawWhole() {
    const all = range(0, this.signals.x.length);
    const every = Math.ceil(all.length / MOST_MARKERS);
    setText("markers-note", every > 1 ? `1 signal in ${every} is marked on this chart.` : "");
    const traces = [...this.priceTraces(this.whole, 1), ...this.entryTraces(all, 5)];
    const steady = { selected: { marker: { opacity: 1 } }, unselected: { marker: { opacity: 1 } } };
    const plot = await chart("whole", traces.map((trace) => ({ ...trace, ...steady })), {
      xaxis: axis("", { ...timeTicks("whole", this.whole, this.timeAt), fixedrange: false }),
      yaxis: axis("Price", { zeroline: false }),
      showlegend: false,
      dragmode: "select",
      selectdirection: "h",
    });
    for (const event of ["plotly_selected", "plotly_click"]) plot.removeAllListeners(event);
    plot.on("plotly_selected", (event) => event?.range && this.moveTo(event.range.x));
    plot.on("plotly_click", (event) => this.centre(event.points[0].x, 1));
  }

  centre(x, scale) {
    const half = (scale * (this.window[1] - this.window[0])) / 2;
    return this.moveTo([x - half, x + half]);
  }

  step(windows, scale) {
    const [from, to] = this.window;
    return this.centre((from + to) / 2 + windows * (to - from), scale);
  }

  async moveTo(ends) {
    const width = Math.min(Math.max(Math.abs(ends[1] - ends[0]), 4), this.whole[1]);
    const from = Math.min(Math.max(Math.min(...ends), 0), this.whole[1] - width);
    const to = from + width;
    this.window = [from, to];
    const { x, held, limit } = this.signals;
    const seen = range(0, firstFrom(x, to)).filter((i) => x[i] + (held[i] ?? limit[i]) >= from);
    const boxed = seen.length <= MOST_BOXES;
    const count = `${seen.length.toLocaleString("en")} signal${seen.length === 1 ? "" : "s"} in this window`;
    const marked = seen.length > MOST_MARKERS ? `, 1 in ${Math.ceil(seen.length / MOST_MARKERS)} marked` : "";
    const title = boxed ? `Barriers and first touches: ${count}` : `${count}${marked}: zoom in to see barriers`;
    setText("window-title", title);
    const traces = [...this.priceTraces(this.window, 1.4), ...this.entryTraces(seen, boxed ? 11 : 6)];
    const plot = await chart("window", boxed ? [...traces, ...this.boxTraces(seen)] : traces, {
      xaxis: axis("", { ...timeTicks("window", this.window, this.timeAt), fixedrange: false }),
      yaxis: axis("Price", { zeroline: false, autorange: true }),
      shapes: this.pauses("#aab2bd"),
      dragmode: "zoom",
    });
    plot.removeAllListeners("plotly_relayout");
    plot.on("plotly_relayout", (change) => {
      if ("xaxis.range[0]" in change) this.moveTo([change["xaxis.range[0]"], change["xaxis.range[1]"]]);
      else if ("xaxis.range" in change || "xaxis.autorange" in change) this.moveTo(this.firstWindow());
    });
    const frame = { type: "rect", fillcolor: "rgba(31,95,191,0.16)", line: { color: COLOURS.accent, width: 1 } };
    const shapes = [...this.pauses("#dde1e6"), guide(from, 0, to, 1, { ...frame, yref: "paper" })];
    await Plotly.relayout("whole", { shapes, selections: [] });
  }
}
