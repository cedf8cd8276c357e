// Rejected rows: their counts by reason, and examples. An example's time leads to the price chart.

function showRejects(rejects, explorer) {
  showIf("no-rejects", !rejects);
  if (!showIf("some-rejects", rejects)) return;
  setTable("reject-table", rejects.counts);
  const { examples, rows } = rejects;
  const share = `${grouped(examples.length)} of the ${grouped(rows)}, evenly spaced. The rejects table has them all.`;
  setText("examples-note", examples.length < rows ? share : "");

  const when = ({ time, symbol }) => {
    if (time === null) return "";
    const series = explorer.seriesOf(symbol);
    return series ? link(stamp(time), () => inTurn(() => explorer.goTo(time, series))) : stamp(time);
  };
  const columns = [
    ["Reason", ({ reason }) => reason],
    ["Symbol", ({ symbol }) => symbol],
    ["Time, UTC", when],
    ["Price", ({ price }) => price],
    ["Size", ({ size }) => size],
    ["File", ({ file }) => file],
    ["Line", ({ line }) => line],
    ["Detail", ({ detail }) => detail],
  ].filter(([, cell]) => examples.some((example) => cell(example)));
  setTable("reject-examples", [
    columns.map(([title]) => title),
    examples.map((example) => columns.map(([, cell]) => cell(example))),
  ]);
  byId("reject-examples").classList.toggle("last-is-text", examples.some(({ detail }) => detail));
}
