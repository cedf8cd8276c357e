// One look for every chart.

const COLOURS = {
  ink: "#1c2330",
  muted: "#7d8794",
  rule: "#e9ecf0",
  good: "#0f7b66",
  bad: "#c2412a",
  accent: "#1f5fbf",
  warm: "#d9820b",
};
const SERIES = [COLOURS.accent, COLOURS.ink, COLOURS.warm, COLOURS.good, "#8a4fb5", COLOURS.bad];

// Plotly reads tags in its text, links among them.
const plain = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

const axis = (title, more = {}) => ({
  title: { text: title, standoff: 8, font: { size: 12 } },
  gridcolor: COLOURS.rule,
  zerolinecolor: "#c3cad3",
  ticklabelstandoff: 4,
  automargin: true,
  fixedrange: true,
  ...more,
});

const line = (x, y, name, colour, more = {}) => ({
  x,
  y,
  name,
  mode: "lines",
  line: { color: colour, width: 1.6 },
  ...more,
});

const guide = (x0, y0, x1, y1, more = {}) => ({
  type: "line",
  x0,
  y0,
  x1,
  y1,
  layer: "below",
  line: { color: COLOURS.muted, width: 1, dash: "dot" },
  ...more,
});

const PERCENT = { tickformat: ",.3~%" };

// By chart: the width at which it was drawn, and the function that draws it again.
const drawnCharts = new Map();

// This also sees a chart that was hidden while the window changed.
const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const needsDrawing = () => target.clientWidth && target.clientWidth !== drawnCharts.get(target)?.width;
    if (needsDrawing()) inTurn(() => needsDrawing() && drawnCharts.get(target)?.draw());
  }
});

// With `times`, as `timeTicks` takes them, the x axis gets as many dates as fit.
function chart(id, traces, layout, times = null) {
  const plot = byId(id);
  const look = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#454e5b" },
    margin: { l: 10, r: 12, t: 8, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { namelength: -1 },
    showlegend: traces.length > 1,
    dragmode: false,
  };
  const draw = () => {
    const size = { width: plot.clientWidth, height: plot.clientHeight };
    drawnCharts.set(plot, { width: size.width, draw });
    const dates = times && { xaxis: axis("", { ...timeTicks(size.width, times), ...layout.xaxis }) };
    // Plotly writes into the layout that it is given.
    const whole = structuredClone({ ...look, ...layout, ...size, ...dates });
    return Plotly.react(plot, traces, whole, { displayModeBar: false, showTips: false, doubleClick: false });
  };
  resizes.observe(plot);
  return draw();
}

// Replaces any handler that an earlier drawing of the chart left.
function listen(id, event, handler) {
  byId(id).removeAllListeners(event);
  byId(id).on(event, handler);
}
