// Each model's classification report, confusion matrix, ROC curve and calibration curve.

function confusionMatrix({ name, cells }) {
  const rows = cells.map((counts, row) => [["Won", "Lost"][row], ...counts.map(grouped)]);
  const made = table([["", "Bet", "Skipped"], rows]);
  const counts = cells.flat();
  const total = counts.reduce((sum, count) => sum + count);
  made.querySelectorAll("td").forEach((cell, i) => {
    cell.style.background = `rgba(31,95,191,${0.04 + (0.5 * counts[i]) / total})`;
  });
  return element("figure", element("figcaption", name), made);
}

function showClassification({ report, matrices }) {
  setTable("classification-table", report);
  byId("matrices").replaceChildren(...matrices.map(confusionMatrix));
}

async function showForecasts(forecasts) {
  const hovertemplate = "%{x:.3f}, %{y:.3f}";
  const traces = (points, name, more) =>
    forecasts.map((one) => line(...one[points], name(one), modelColour(one.name), { hovertemplate, ...more }));
  await chart("roc", traces("roc", (one) => `${plain(one.name)}, AUC ${one.auc}`), {
    xaxis: axis("share of losses taken", { range: [0, 1] }),
    yaxis: axis("share of wins taken", { range: [0, 1] }),
    shapes: [guide(0, 0, 1, 1)],
    showlegend: true,
  });
  const seen = forecasts.flatMap((one) => one.calibration.flat());
  const ends = [Math.max(Math.min(...seen) - 0.05, -0.01), Math.min(Math.max(...seen) + 0.05, 1.01)];
  await chart("calibration", traces("calibration", (one) => plain(one.name), { mode: "lines+markers" }), {
    xaxis: axis("mean forecast", { range: ends }),
    yaxis: axis("share that won", { range: ends }),
    shapes: [guide(0, 0, 1, 1)],
    showlegend: true,
  });
}
