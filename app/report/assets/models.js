// Each model has one colour all through the page.

// The models' names. Filled from the page's index.
const MODELS = [];

const MODEL_COLOURS = [COLOURS.muted, COLOURS.accent, COLOURS.warm, COLOURS.good, "#8a4fb5", COLOURS.bad];

const modelColour = (name) => MODEL_COLOURS[MODELS.indexOf(name)];

// A chart of one measure over time, with a line for each model that has it.
function modelLines(id, { x, times }, lines, measure, format, scale = {}) {
  const more = { text: times.map(toTheSecond), hovertemplate: `%{text}<br>%{y:${format}}` };
  const traces = lines
    .filter((one) => one[measure])
    .map((one) => line(x, one[measure], plain(one.name), modelColour(one.name), more));
  return chart(id, traces, { yaxis: axis("", scale), showlegend: true }, timesOfPoints(x, times));
}
