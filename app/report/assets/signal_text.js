// One signal's facts in words, for its tooltip, its row and its card. `i` is its position in the columns.

// The name and colour of each barrier code, and the name of each kind of fill. Filled from the page's index.
const ENDINGS = [];
const FILL_KINDS = [];

const UNKNOWN = "-";

const sideName = (side) => (side > 0 ? "Long" : "Short");

const basisPoints = (value) => `${value > 0 ? "+" : ""}${(10_000 * value).toFixed(2)} bp`;

function duration(milliseconds) {
  const units = [["d", DAY], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
  const [unit, length] = units.find(([, one]) => milliseconds >= one) ?? ["ms", 1];
  return `${Number((milliseconds / length).toPrecision(3))} ${unit}`;
}

// For a column that counts from the entry.
const timeOf = (signals, column, i) => stamp(signals.entered[i] + signals[column][i]);

function tooltip(signals, i) {
  const { id, side, entered, lasted, entry, exit, net, barrier } = signals;
  const lines = [`<b>${plain(id[i])}</b>`, `${sideName(side[i])} at ${entry[i]}, ${toTheSecond(entered[i])}`];
  const ending = ENDINGS[barrier[i]].name;
  const result = [`${ending} at ${exit[i]}, ${toTheSecond(entered[i] + lasted[i])}`, `${basisPoints(net[i])} net`];
  return [...lines, ...(exit[i] === null ? [ending] : result), "Click for more"].join("<br>");
}
