// Draws one view of the comparison: all symbols together, or one.

async function showBars({ quantiles, jarque_bera, best }) {
  const hovertemplate = "normal %{x:.1f}, observed %{y:.1f}";
  const lines = Object.entries(quantiles).map(([name, xy], i) => line(...xy, name, SERIES[i], { hovertemplate }));
  await chart("quantiles", lines, {
    xaxis: axis("a normal's quantile"),
    yaxis: axis("return, in standard deviations"),
    shapes: [guide(-4, -4, 4, 4)],
  });
  const names = Object.keys(jarque_bera);
  const color = names.map((name) => (name === best.bars ? COLOURS.accent : COLOURS.muted));
  const dots = { mode: "markers", x: Object.values(jarque_bera), y: names, marker: { color, size: 10 } };
  await chart("jarque-bera", [{ ...dots, hovertemplate: "%{y}: %{x:,.0f}<extra></extra>" }], {
    xaxis: axis("statistic, on a log scale", { type: "log", dtick: 1, tickformat: "~s" }),
    yaxis: axis("", { type: "category", autorange: "reversed" }),
    shapes: [guide(6, 0, 6, 1, { yref: "paper" })],
  });
}

async function showOrders({ orders, least }) {
  const column = (name) => orders.map((order) => order[name]);
  const label = (text, more) => ({ layer: "above", label: { text, font: { size: 11 }, ...more } });
  const marked = label(`least d: ${least}`, { textposition: "middle", textangle: 0, xanchor: "left", padding: 5 });
  const atLeast = least === null ? [] : [guide(least, 0, least, 1, { yref: "paper", ...marked })];
  const { critical } = orders[0];
  const named = label("5% critical value", { textposition: "end", yanchor: "top" });
  const atCritical = critical === null ? [] : [guide(0, critical, 1, critical, named)];
  const draw = (id, name, shapes, scale) => {
    const more = { mode: "lines+markers", hovertemplate: "d = %{x}: %{y:.3f}<extra></extra>" };
    const xaxis = axis("order d", { range: [-0.02, 1.02], zeroline: false });
    const trace = line(column("d"), column(name), "", COLOURS.accent, more);
    return chart(id, [trace], { xaxis, yaxis: axis("", scale), shapes });
  };
  await draw("adf", "adf", [...atLeast, ...atCritical], { zeroline: false });
  await draw("memory", "correlation", atLeast, { rangemode: "tozero" });
}

async function showView(view) {
  const { best } = view;
  setText("findings-title", `What these ticks suggest for ${view.subject}`);
  setParagraphs("findings", view.findings);
  setText("pipeline", view.pipeline.join(" · "));
  setText("config", view.changes);
  showIf("copy", view.changes);
  showIf("no-changes", !view.changes);
  for (const name of document.querySelectorAll(".subject")) name.textContent = view.subject;
  for (const name of document.querySelectorAll(".drawn")) name.textContent = view.drawn;
  showIf("medians", view.together);
  setTable("balance", view.balance, best.labelling);
  setTable("label-scores", view.label_scores, best.labelling);
  setText("path-finding", view.path_finding);
  setTable("paths", view.paths);
  setTable("order-table", view.order_table, view.together ? null : view.least?.toFixed(2));
  byId("order-table").classList.toggle("long", view.together);
  if (view.together) linkRows("order-table");
  setTable("feature-scores", view.feature_scores, best.features);
  if (showIf("bars", view.bars)) {
    setTable("bar-table", view.bars, best.bars);
    await showBars(view);
  }
  await showOrders(view);
}

function showIndex(index) {
  setText("caution", index.caution);
  copyOnClick("copy", "config");
}

start(showIndex, showView);
