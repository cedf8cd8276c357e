// How the labels ended: the mix of barriers, holding times and uniqueness.

async function showOutcomes({ table, holding, uniqueness }) {
  setTable("barrier-table", table);
  const stacks = holding.counts.map((y, code) => {
    const { name, colour } = ENDINGS[code];
    return { type: "bar", x: y.map((_, bin) => bin + 0.5), y, name, marker: { color: colour }, hoverinfo: "y+name" };
  });
  const edges = { tickvals: [...holding.edges.keys()], ticktext: holding.edges, range: [0, holding.edges.length - 1] };
  const tickangle = holding.edges.length > 10 ? -90 : "auto";
  await chart("holding", stacks, {
    barmode: "stack",
    bargap: 0.08,
    xaxis: axis("", { ...edges, tickangle, automargin: true, showgrid: false, zeroline: false }),
    yaxis: axis("labels"),
  });
  const width = 1 / uniqueness.length;
  const x = uniqueness.map((_, bin) => (bin + 0.5) * width);
  const bars = { type: "bar", x, y: uniqueness, marker: { color: COLOURS.accent }, hoverinfo: "y" };
  const xaxis = axis("", { range: [0, 1], showgrid: false, zeroline: false });
  await chart("uniqueness", [bars], { bargap: 0.08, xaxis, yaxis: axis("labels") });
}
