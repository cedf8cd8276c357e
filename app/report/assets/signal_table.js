// The table of signals, which sorts and filters. A row is a series and a position in its signals' columns.

const ROWS_ON_A_PAGE = 15;

const column = (title, name, format = String, more = {}) => ({
  title,
  value: ({ series, i }) => series.signals[name][i],
  format,
  ...more,
});
const fixed = (decimals) => (value) => value.toFixed(decimals);
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

const SIGNAL_COLUMNS = [
  column("Id", "id", String, { compare: inOrder }),
  column("Entry, UTC", "entered", toTheSecond),
  column("Side", "side", sideName),
  column("Ended by", "barrier", (code) => ENDINGS[code].name),
  column("Held", "lasted", duration),
  column("At the prints", "ret", basisPoints),
  column("Net", "net", basisPoints),
  column("Probability", "chance", fixed(3)),
  column("Bet size", "size", fixed(2)),
];

// Each is a choice in the list of results.
const RESULT_FILTERS = {
  "Any result": () => true,
  "Gained, net": ({ net }, i) => net[i] > 0,
  "Lost, net": ({ net }, i) => net[i] < 0,
  "Gained only at the prints": ({ ret, net }, i) => ret[i] > 0 && net[i] <= 0,
  "Bet size above 0": ({ size }, i) => size[i] > 0,
};

class SignalTable {
  sortedBy = SIGNAL_COLUMNS[1];
  direction = 1;
  chosen = null;

  constructor(onRowClick) {
    this.onRowClick = onRowClick;
    byId("filter-ending").append(...ENDINGS.map(({ name }) => element("option", name)));
    byId("filter-result").append(...Object.keys(RESULT_FILTERS).map((name) => element("option", name)));
    byId("filters").oninput = () => this.arrange();
    byId("page-back").onclick = () => this.drawPage(this.page - 1);
    byId("page-on").onclick = () => this.drawPage(this.page + 1);
  }

  show(allSeries) {
    this.all = allSeries.flatMap((series) => series.signals.x.map((_, i) => ({ series, i })));
    this.leftOut = allSeries.reduce((sum, series) => sum + series.left_out, 0);
    this.arrange();
  }

  // Marks a signal's row, and turns to its page if the filters let it through.
  mark(chosen) {
    this.chosen = chosen;
    const position = this.rows.findIndex(this.isChosen);
    this.drawPage(position < 0 ? this.page : Math.floor(position / ROWS_ON_A_PAGE));
  }

  // The row this many after the chosen one, as the table is now sorted and filtered.
  neighbour(step) {
    return this.rows[this.rows.findIndex(this.isChosen) + step];
  }

  isChosen = ({ series, i }) => series === this.chosen?.series && i === this.chosen.i;

  arrange() {
    const words = byId("filter-text").value.toLowerCase().split(/\s+/).filter(Boolean);
    const [side, ending] = [Number(byId("filter-side").value), byId("filter-ending").selectedIndex - 1];
    const hasResult = RESULT_FILTERS[byId("filter-result").value];
    const hasWords = ({ id, entered }, i) => {
      const text = `${id[i]} ${toTheSecond(entered[i])}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const passes = ({ series: { signals }, i }) =>
      (!side || signals.side[i] === side) &&
      (ending < 0 || signals.barrier[i] === ending) &&
      hasResult(signals, i) &&
      (!words.length || hasWords(signals, i));
    const { value, compare = (one, other) => one - other } = this.sortedBy;
    // An open signal has no result, and comes last either way.
    this.rows = this.all.filter(passes).sort((first, second) => {
      const [one, other] = [value(first), value(second)];
      return one === null || other === null ? (one === null) - (other === null) : this.direction * compare(one, other);
    });
    this.drawPage(0);
  }

  sortBy(chosen) {
    this.direction = chosen === this.sortedBy ? -this.direction : 1;
    this.sortedBy = chosen;
    this.arrange();
    byId("signal-table").querySelector("[aria-sort] button").focus();
  }

  drawPage(page) {
    this.page = page;
    const first = page * ROWS_ON_A_PAGE;
    const rows = this.rows.slice(first, first + ROWS_ON_A_PAGE);
    const cells = (row) => {
      const text = ({ value, format }) => (value(row) === null ? UNKNOWN : format(value(row)));
      const [id, ...others] = SIGNAL_COLUMNS.map(text);
      return [link(id, null), ...others];
    };
    const made = table([SIGNAL_COLUMNS.map((one) => link(one.title, () => this.sortBy(one))), rows.map(cells)]);
    const sorted = made.tHead.rows[0].cells[SIGNAL_COLUMNS.indexOf(this.sortedBy)];
    sorted.setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
    rows.forEach((row, number) => {
      const drawn = made.tBodies[0].rows[number];
      drawn.classList.toggle("chosen", this.isChosen(row));
      drawn.onclick = () => this.onRowClick(row);
    });
    byId("signal-table").replaceChildren(made);

    const listed = `${grouped(first + 1)} to ${grouped(first + rows.length)} of ${grouped(this.rows.length)}`;
    const leftOut = this.leftOut ? ` Another ${grouped(this.leftOut)} are only in the run's tables.` : "";
    setText("signal-count", `${rows.length ? `Signals ${listed}` : "No signal matches"}.${leftOut}`);
    byId("card-back").disabled = !this.neighbour(-1);
    byId("card-on").disabled = !this.neighbour(1);
    byId("page-back").disabled = !page;
    byId("page-on").disabled = first + ROWS_ON_A_PAGE >= this.rows.length;
  }
}
