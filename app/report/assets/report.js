// Draws one view of the report: all symbols together, or one.

const prices = new PriceCharts();
const REGIMES = { All: COLOURS.ink, Calm: COLOURS.accent, Volatile: COLOURS.warm };

function showVerdict({ tone, headline, reasons, details, figures }) {
  byId("verdict").className = `verdict ${tone}`;
  setText("headline", headline);
  showIf("how-sure", details.length);
  setParagraphs("details", details);
  setParagraphs("reasons", reasons);
  const figure = ([name, value]) => element("div", element("dt", name), element("dd", value));
  byId("figures").replaceChildren(...figures.map(figure));
}

async function showEquity({ x, times, lines, table }) {
  setTable("equity-table", table);
  const timeAt = (point) => times[Math.min(firstFrom(x, point), times.length - 1)];
  const more = { text: times.map((time) => stamp(time).slice(0, 19)), hovertemplate: "%{text}<br>%{y:+.2%}" };
  const colours = [COLOURS.muted, COLOURS.accent];
  await chart("equity-chart", Object.entries(lines).map(([name, y], i) => line(x, y, name, colours[i], more)), {
    xaxis: axis("", timeTicks("equity-chart", [0, x.at(-1)], timeAt)),
    yaxis: axis("", { tickformat: ",.3~%" }),
  });
}

async function showPrices(series, isStandIn) {
  showIf("bars", series);
  if (!showIf("price", series)) return;
  setText("price-title", `Price and signals: ${series.symbol}`);
  setText("bars-title", `Bar lengths and thresholds: ${series.symbol}`);
  showIf("price-stand-in", isStandIn);
  setText("thinned", `${series.adjusted} ${series.thinned}`.trim());
  await prices.show(series);

  const { merged, x, ticks, seconds, threshold } = series.lengths;
  setText("bars-note", merged > 1 ? `Each point is the median of ${merged.toLocaleString("en")} bars.` : "");
  const text = x.map((bar) => stamp(prices.timeAt(bar)).slice(0, 19));
  const draw = (id, y, unit, scale) =>
    chart(id, [line(x, y, "", COLOURS.accent, { text, hovertemplate: "%{text}<br>%{y:,.5~r}<extra></extra>" })], {
      xaxis: axis("", timeTicks(id, prices.whole, prices.timeAt)),
      yaxis: axis(unit, scale),
    });
  const lasting = seconds.filter((value) => value > 0);
  const varied = Math.max(...lasting) > 100 * Math.min(...lasting);
  await draw("bar-ticks", ticks, "ticks", { rangemode: "tozero" });
  await draw("bar-seconds", seconds, "seconds", varied ? { type: "log", dtick: 1 } : { rangemode: "tozero" });
  await draw("bar-threshold", threshold, series.unit, { rangemode: "tozero" });
}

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

function confusionMatrix({ name, cells }) {
  const rows = cells.map((counts, row) => [["Won", "Lost"][row], ...counts.map((n) => n.toLocaleString("en"))]);
  const made = table([["", "Bet", "Skipped"], rows]);
  const counts = cells.flat();
  const total = counts.reduce((sum, count) => sum + count);
  made.querySelectorAll("td").forEach((cell, i) => {
    cell.style.background = `rgba(31,95,191,${0.04 + (0.5 * counts[i]) / total})`;
  });
  return element("figure", element("figcaption", name), made);
}

async function showForecasts(forecasts) {
  const traces = (points, name, more) =>
    forecasts.map((one, i) => line(...one[points], name(one), SERIES[i], { hovertemplate: "%{x:.3f}, %{y:.3f}", ...more }));
  await chart("roc", traces("roc", (one) => `${plain(one.name)}, AUC ${one.auc}`), {
    xaxis: axis("share of losses taken", { range: [0, 1] }),
    yaxis: axis("share of wins taken", { range: [0, 1] }),
    shapes: [guide(0, 0, 1, 1)],
  });
  const seen = forecasts.flatMap((one) => one.calibration.flat());
  const ends = [Math.max(Math.min(...seen) - 0.05, -0.01), Math.min(Math.max(...seen) + 0.05, 1.01)];
  await chart("calibration", traces("calibration", (one) => plain(one.name), { mode: "lines+markers" }), {
    xaxis: axis("mean forecast", { range: ends }),
    yaxis: axis("share that won", { range: ends }),
    shapes: [guide(0, 0, 1, 1)],
  });
}

async function showRegimes({ x, times, lines, table, model }) {
  setTable("regime-table", table);
  showIf("r-figure", model);
  showIf("regime-key", model);
  const timeAt = (label) => times[Math.min(firstFrom(x, label), times.length - 1)];
  const draw = (measure, format, scale = {}) => {
    const traces = Object.entries(REGIMES).flatMap(([regime, color]) =>
      lines[regime][measure].map((y, i, both) => {
        const behind = i < both.length - 1;
        return line(x, y, regime, color, {
          line: { color, width: 1.5, dash: behind ? "2px,2px" : "solid" },
          legendgroup: regime,
          showlegend: !behind,
          hovertemplate: `${regime}, ${behind || !model ? "primary" : "meta"}: %{y:${format}}<extra></extra>`,
        });
      }),
    );
    const id = `running-${measure}`;
    return chart(id, traces, { xaxis: axis("", timeTicks(id, [0, x.at(-1)], timeAt)), yaxis: axis("", scale) });
  };
  await draw("return", "+.2%", { tickformat: ",.3~%" });
  await draw("sign", "+,");
  const moves = lines.All.r[0].some(Boolean);
  if (model) await draw("r", "+.3f", moves ? {} : { range: [-0.1, 0.1] });
}

async function showView(view) {
  showVerdict(view.verdict);
  setText("pipeline", view.pipeline.join(" · "));
  setText("advice", view.advice);
  if (showIf("symbols", view.symbols)) {
    setTable("symbol-table", view.symbols);
    linkRows("symbol-table");
  }
  setTable("reject-table", view.rejects[1].length ? view.rejects : null);
  showIf("no-rejects", !view.rejects[1].length);
  for (const section of ["equity", "outcomes", "classification", "regimes"]) showIf(section, view[section]);
  showIf("forecasts", view.forecasts?.length);

  if (view.equity) await showEquity(view.equity);
  await showPrices(view.series_of ? (await loadView(view.series_of)).series : view.series, view.series_of);
  if (!view.outcomes) return;
  setTable("classification-table", view.classification.report);
  byId("matrices").replaceChildren(...view.classification.matrices.map(confusionMatrix));
  await showOutcomes(view.outcomes);
  if (view.forecasts.length) await showForecasts(view.forecasts);
  await showRegimes(view.regimes);
}

function showIndex(index) {
  ENDINGS.push(...index.endings.map(({ name, colour }) => ({ name, colour: COLOURS[colour] })));
  setText("sample", index.sample);
  setText("config", index.config);
  setParagraphs("assumptions", index.assumptions, "hint");
  setText("own-models", index.own_models);
  setText("version", `Made by firsttouch ${index.version}.`);
  const moves = { earlier: [-0.8, 1], later: [0.8, 1], closer: [0, 0.5], wider: [0, 2] };
  for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => prices.step(...move);
}

start(showIndex, showView);
