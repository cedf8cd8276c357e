// The price charts: the whole run, and a window on it that shows each signal's barriers.

class PriceCharts {
  // The times of the window that the reader chose, and the time that they went to. Both outlast the symbol.
  place = null;
  mark = null;
  // The position of the signal that is singled out.
  chosen = null;

  constructor(onSignalClick) {
    this.onSignalClick = onSignalClick;
  }

  // Takes up a symbol's series. Nothing is drawn until the window is.
  load(series) {
    this.series = series;
    this.chosen = null;
    this.clock = new Clock(series);
    this.whole = [0, series.bars + 1];
    this.window = this.fitted(this.place?.map(this.clock.placeOf) ?? firstWindow(series) ?? this.whole);
    this.wholeTraces = null;
  }

  fitted([one, other]) {
    const width = Math.min(Math.max(Math.abs(other - one), NARROWEST_WINDOW), this.whole[1]);
    const from = Math.min(Math.max((one + other - width) / 2, 0), this.whole[1] - width);
    return [from, from + width];
  }

  setWindow(ends) {
    this.window = this.fitted(ends);
    this.place = this.window.map(this.clock.timeAt);
  }

  moveTo(ends) {
    this.setWindow(ends);
    return this.draw();
  }

  centre(x, scale = 1) {
    const half = (scale * (this.window[1] - this.window[0])) / 2;
    return this.moveTo([x - half, x + half]);
  }

  step(windows, scale) {
    const [from, to] = this.window;
    return this.centre((from + to) / 2 + windows * (to - from), scale);
  }

  async goTo(time) {
    this.mark = time;
    await this.centre(this.clock.placeOf(time));
    // The time can lie beyond this symbol's ticks and within another's.
    this.place = [Math.min(this.place[0], time), Math.max(this.place[1], time)];
  }

  // Fits the window to a signal, from its entry to its touch.
  frame(i) {
    const { x, held, limit } = this.series.signals;
    const length = held[i] ?? limit[i];
    const margin = 0.25 * length + 4 * this.series.merged;
    this.setWindow([x[i] - margin, x[i] + length + margin]);
  }

  async draw() {
    await this.drawWindow();
    await this.drawWhole();
  }

  async drawWindow() {
    const { series, clock, window: span } = this;
    const { rows, title } = signalsInWindow(series.signals, span);
    setText("window-title", title);
    const others = rows.filter((i) => i !== this.chosen);
    const hasBoxes = rows.length <= MOST_BOXES;
    const boxes = hasBoxes ? boxTraces(series.signals, others) : [];
    let signals = [...boxes, ...entryTraces(series.signals, others, hasBoxes ? 11 : 6)];
    if (this.isChosenInWindow()) signals = singledOut(series.signals, this.chosen, signals);
    const dashed = { color: COLOURS.accent, dash: "dash" };
    const marks = this.mark === null ? [] : [upright(clock.placeOf(this.mark), dashed)];
    const layout = {
      xaxis: { fixedrange: false },
      yaxis: axis("Price", { zeroline: false }),
      shapes: [...pauseLines(series, span, "#aab2bd"), ...marks],
      dragmode: "zoom",
    };
    const closes = yieldingToSignals(closeTraces(series, clock, span, 1.4));
    await chart("window", [...closes, ...signals], layout, { span, timeAt: clock.timeAt });
    listen("window", "plotly_relayout", (change) => {
      const ends = [change["xaxis.range[0]"] ?? span[0], change["xaxis.range[1]"] ?? span[1]];
      if (ends.some((end, i) => end !== span[i])) inTurn(() => this.moveTo(ends));
    });
    listen("window", "plotly_click", ({ points: [{ customdata }] }) => {
      if (customdata !== undefined) this.onSignalClick(customdata);
    });
  }

  isChosenInWindow() {
    const { x, limit } = this.series.signals;
    const [from, to] = this.window;
    return this.chosen !== null && x[this.chosen] <= to && x[this.chosen] + limit[this.chosen] >= from;
  }

  async drawWhole() {
    const { series, clock, whole: span } = this;
    if (!this.wholeTraces) {
      const all = range(0, series.signals.x.length);
      const every = Math.ceil(all.length / MOST_MARKERS);
      setText("markers-note", every > 1 ? `1 signal in ${every} is marked on this chart.` : "");
      const steady = { selected: { marker: { opacity: 1 } }, unselected: { marker: { opacity: 1 } } };
      const traces = [...closeTraces(series, clock, span, 1), ...entryTraces(series.signals, all, 5)];
      this.wholeTraces = traces.map((trace) => ({ ...trace, ...steady }));
    }
    const [from, to] = this.window;
    const frame = { type: "rect", fillcolor: "rgba(31,95,191,0.16)", line: { color: COLOURS.accent, width: 1 } };
    const layout = {
      xaxis: { fixedrange: false },
      yaxis: axis("Price", { zeroline: false }),
      shapes: [...pauseLines(series, span, "#dde1e6"), guide(from, 0, to, 1, { ...frame, yref: "paper" })],
      selections: [],
      showlegend: false,
      dragmode: "select",
      selectdirection: "h",
    };
    await chart("whole", this.wholeTraces, layout, { span, timeAt: clock.timeAt });
    listen("whole", "plotly_selected", (event) => event?.range && inTurn(() => this.moveTo(event.range.x)));
    listen("whole", "plotly_click", ({ points: [{ x, customdata }] }) => {
      inTurn(() => this.centre(x));
      if (customdata !== undefined) this.onSignalClick(customdata);
    });
  }
}
