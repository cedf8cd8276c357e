// For each model: the AUC that it lost when each feature was shuffled, with its interval.

const PIXELS_FOR_A_FEATURE = 22;
const LONGEST_FEATURE_NAME = 22;

function importanceChart(id, { name, features }) {
  const shortened = (text) =>
    text.length > LONGEST_FEATURE_NAME ? `${text.slice(0, LONGEST_FEATURE_NAME - 1)}…` : text;
  const describe = ({ name: feature, lost: [value, low, high] }) =>
    `${plain(feature)}: ${value}${low === null ? "" : ` (${low} to ${high})`}`;
  const colour = modelColour(name);
  const fills = features.map(({ clear }) => (clear ? colour : "#fff"));
  const dots = {
    mode: "markers",
    x: features.map(({ lost }) => lost[0]),
    y: range(0, features.length),
    error_x: {
      array: features.map(({ lost: [value, , high] }) => (high ?? value) - value),
      color: "#aab2bd",
      thickness: 1.5,
      width: 0,
    },
    marker: { size: 9, color: fills, line: { color: colour, width: 1.5 } },
    text: features.map(describe),
    hoverinfo: "text",
  };
  const names = { tickvals: dots.y, ticktext: features.map((one) => plain(shortened(one.name))) };
  byId(id).style.height = `${60 + PIXELS_FOR_A_FEATURE * features.length}px`;
  return chart(id, [dots], {
    xaxis: axis("AUC lost", { zerolinecolor: COLOURS.muted, rangemode: "tozero" }),
    yaxis: axis("", { ...names, range: [features.length - 0.5, -0.5], zeroline: false }),
  });
}

// The figures are made once, one for each model, and each view fills those that it has.
async function showImportance(models) {
  for (const [number, name] of MODELS.entries()) {
    const id = `importance-${number}`;
    if (!byId(id)) {
      const parts = { finding: element("figcaption"), chart: styled("chart", "div"), basis: styled("hint", "p") };
      for (const [part, made] of Object.entries(parts)) made.id = `${id}-${part}`;
      byId("importance-charts").append(Object.assign(element("figure", ...Object.values(parts)), { id }));
    }
    const model = models.find((one) => one.name === name);
    if (!showIf(id, model)) continue;
    setText(`${id}-finding`, model.finding);
    setText(`${id}-basis`, model.basis);
    showIf(`${id}-chart`, model.features.length);
  }
  // Only now is it settled how wide each is.
  for (const model of models.filter(({ features }) => features.length)) {
    await importanceChart(`importance-${MODELS.indexOf(model.name)}-chart`, model);
  }
}
