// Draws a sweep: its verdict, the heat map of the measure that is chosen, and the row that is picked.

const shown = { index: null, measure: null, heatMap: null, row: 0 };

const showHeatMap = () => shown.heatMap.show(shown.measure, shown.row);

async function showRow() {
  const { row, index } = shown;
  const { best, equity } = index;
  const name = (one) => `Row ${one}${one === best ? ", the best" : ""}`;
  setText("row-title", name(row));
  setText("flags", index.flags[row]);
  for (const one of byId("rows").querySelectorAll("tbody tr")) {
    one.classList.toggle("chosen", one.cells[0].textContent === String(row));
  }
  if (!showIf("equity-figure", equity.x.length)) return;
  const more = { text: equity.times.map(toTheSecond), hovertemplate: "%{text}<br>%{y:+.2%}" };
  const lines = [...new Set([best ?? row, row])].map((one) =>
    line(equity.x, equity.rows[one], name(one), one === row ? COLOURS.accent : COLOURS.muted, more),
  );
  await chart("equity", lines, { yaxis: axis("", PERCENT) }, timesOfPoints(equity.x, equity.times));
}

function pick(row) {
  shown.row = row;
  inTurn(async () => {
    const hadFocus = byId("heat-map").contains(document.activeElement);
    showHeatMap();
    if (hadFocus) byId("heat-map").querySelector('[aria-pressed="true"]')?.focus();
    await showRow();
  });
}

function showIndex(index) {
  const { headline, details, tone } = index.verdict;
  Object.assign(shown, { index, row: index.best ?? 0, heatMap: new HeatMap(index, pick) });
  setText("headline", headline);
  setParagraphs("details", details);
  if (tone) byId("verdict").classList.add(tone);
  showIf("best-file", index.best !== null);
  setText("equity-title", index.equity.title);
  setTable("rows", index.table);
  for (const one of byId("rows").querySelectorAll("tbody tr")) {
    one.onclick = () => pick(Number(one.cells[0].textContent));
  }
  shown.heatMap.showControls(() => inTurn(showHeatMap));
  copyOnClick("copy", "flags");
}

async function showView(measure) {
  shown.measure = measure;
  setText("measure", measure.title);
  showHeatMap();
  await showRow();
}

start(showIndex, showView);
