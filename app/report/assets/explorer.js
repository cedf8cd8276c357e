// Ties the price charts, the table of signals and a signal's card together, so that each moves the others.

const scrollToWindow = () => byId("window-bar").scrollIntoView({ block: "start" });

class Explorer {
  constructor() {
    this.prices = new PriceCharts((i) => inTurn(() => this.choose({ series: this.prices.series, i })));
    this.table = new SignalTable((row) => inTurn(() => this.find(row).then(scrollToWindow)));
    const moves = { earlier: [-0.8, 1], later: [0.8, 1], closer: [0, 0.5], wider: [0, 2] };
    for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => inTurn(() => this.prices.step(...move));
    for (const [id, step] of [["card-back", -1], ["card-on", 1]]) {
      byId(id).onclick = () => inTurn(() => this.find(this.table.neighbour(step) ?? this.table.chosen));
    }
    byId("card-close").onclick = () => inTurn(() => this.choose(null));
    byId("go-to").onsubmit = (event) => {
      event.preventDefault();
      inTurn(() => this.goToTyped());
    };
  }

  // The table lists the signals of `allSeries`, and the charts start with `drawn`.
  async show(drawn, allSeries) {
    this.allSeries = allSeries;
    showIf("bars", drawn);
    if (!showIf("price", drawn)) return;
    showIf("price-stand-in", allSeries.length > 1);
    showIf("signals", allSeries.some((series) => series.signals.x.length));
    this.table.show(allSeries);
    await this.load(drawn);
    await this.choose(null);
  }

  async load(series) {
    setText("price-title", `Price and signals: ${series.symbol}`);
    setText("thinned", `${series.adjusted} ${series.thinned}`.trim());
    this.prices.load(series);
    this.sayIfOutside();
    await showBars(series, this.prices.clock);
  }

  // Singles out a signal of the series that is drawn, or none.
  async choose(row) {
    this.prices.chosen = row?.i ?? null;
    this.table.mark(row);
    if (showIf("card", row)) showSignalCard(row.series, row.i);
    await this.prices.draw();
  }

  // Brings a signal of any series into the window.
  async find(row) {
    if (row.series !== this.prices.series) await this.load(row.series);
    this.prices.frame(row.i);
    await this.choose(row);
  }

  seriesOf = (symbol) => this.allSeries.find((series) => series.symbol === symbol);

  async goTo(time, series) {
    if (series !== this.prices.series) await this.load(series);
    byId("time").value = stamp(time);
    await this.choose(null);
    await this.goToTyped();
    scrollToWindow();
  }

  async goToTyped() {
    const { prices } = this;
    const text = byId("time").value;
    const time = parseTime(text, prices.clock.timeAt((prices.window[0] + prices.window[1]) / 2));
    if (Number.isNaN(time)) {
      prices.mark = null;
      setText("time-note", text.trim() && `Type a time in UTC, such as ${toTheSecond(prices.clock.times[0])}.`);
      return prices.draw();
    }
    await prices.goTo(time);
    this.sayIfOutside();
  }

  sayIfOutside() {
    const { mark, series, clock } = this.prices;
    const [first, last] = [clock.times[0], clock.times.at(-1)];
    const span = `${series.symbol} runs only from ${toTheSecond(first)} to ${toTheSecond(last)}.`;
    setText("time-note", mark !== null && (mark < first || mark > last) ? span : "");
    byId("time").placeholder = toTheSecond(first);
  }
}
