// What the price charts draw: closes, entries, and barrier boxes. `rows` are positions in the signals' columns.

const MOST_POINTS = 1500;
const MOST_MARKERS = 300;
const MOST_PAUSES = 60;
// Of two markers under the pointer, Plotly takes the smaller. So a bar's unseen one yields to any signal's.
const BAR_MARKER = { size: 16, opacity: 0 };

// Closes as a line, inside a band from low to high. Past MOST_POINTS, neighbours are joined.
function closeTraces({ close, high, low }, clock, [from, to], width) {
  const first = Math.max(firstFrom(clock.closeX, from) - 1, 0);
  const end = Math.min(firstFrom(clock.closeX, to) + 1, close.length);
  const step = Math.ceil((end - first) / MOST_POINTS);
  const groups = range(first, end, step).map((i) => [i, Math.min(i + step, end)]);
  const x = groups.map(([, j]) => clock.closeX[j - 1]);
  const edge = { x, mode: "lines", line: { width: 0, shape: "vh" }, hoverinfo: "skip", showlegend: false };
  const band = { fill: "tonexty", fillcolor: "rgba(28,35,48,0.11)" };
  return [
    { ...edge, y: groups.map(([i, j]) => Math.min(...low.slice(i, j))) },
    { ...edge, ...band, y: groups.map(([i, j]) => Math.max(...high.slice(i, j))) },
    line(x, groups.map(([, j]) => close[j - 1]), "Close", COLOURS.ink, {
      line: { color: COLOURS.ink, width },
      text: groups.map(([, j]) => stamp(clock.closeTimes[j - 1])),
      hovertemplate: "%{text}<br>Bar %{x:,}, close %{y}<extra></extra>",
      showlegend: false,
    }),
  ];
}

const yieldingToSignals = ([low, high, closes]) => [
  low,
  high,
  { ...closes, mode: "lines+markers", marker: { ...BAR_MARKER, color: COLOURS.ink } },
];

const signalMarkers = (signals, rows, name, marker) => ({
  name,
  marker,
  mode: "markers",
  customdata: rows,
  text: rows.map((i) => tooltip(signals, i)),
  hoverinfo: "text",
});

function entryTraces(signals, rows, size) {
  const { x, entry, side } = signals;
  const thinned = range(0, rows.length, Math.ceil(rows.length / MOST_MARKERS) || 1).map((i) => rows[i]);
  const sides = [[1, "Long entry", "triangle-up", COLOURS.accent], [-1, "Short entry", "triangle-down", COLOURS.warm]];
  return sides.map(([wanted, name, symbol, color]) => {
    const own = thinned.filter((i) => side[i] === wanted);
    const markers = signalMarkers(signals, own, name, { symbol, color, size });
    return { ...markers, x: own.map((i) => x[i]), y: own.map((i) => entry[i]) };
  });
}

// A box is filled from entry to first touch, and dotted on to its vertical barrier.
function boxTraces(signals, rows, width = 1) {
  const { x, held, limit, entry, profit, stop, exit, barrier } = signals;
  const outline = (own, lengths) => ({
    x: own.flatMap((i) => [x[i], x[i] + (lengths[i] ?? limit[i])].flatMap((at) => [at, at]).concat(x[i], null)),
    y: own.flatMap((i) => {
      const [one, other] = [profit[i] ?? entry[i], stop[i] ?? entry[i]];
      return [one, other, other, one, one, null];
    }),
    mode: "lines",
    hoverinfo: "skip",
    showlegend: false,
  });
  return ENDINGS.flatMap(({ name, colour }, code) => {
    const own = rows.filter((i) => barrier[i] === code);
    if (!own.length) return [];
    const touches = {
      ...signalMarkers(signals, own, name, { color: colour, size: 9, line: { color: "#fff", width: 1 } }),
      x: own.map((i) => x[i] + (held[i] ?? limit[i])),
      y: own.map((i) => exit[i] ?? entry[i]),
    };
    return [
      { ...outline(own, limit), line: { color: colour, width, dash: "2px,3px" }, opacity: 0.5 },
      { ...outline(own, held), line: { color: colour, width }, fill: "toself", fillcolor: `${colour}1c` },
      touches,
    ].map((trace) => ({ ...trace, legendgroup: name }));
  });
}

// One signal at full strength, over the other signals' traces.
function singledOut(signals, chosen, others) {
  const faded = others.map((trace) => ({ ...trace, opacity: trace.mode === "markers" ? 0.45 : 0.2 }));
  const own = [...boxTraces(signals, [chosen], 2), ...entryTraces(signals, [chosen], 13)];
  const named = new Set(others.filter((trace) => trace.x.length).map((trace) => trace.name));
  const once = (trace) => ({ ...trace, showlegend: trace.showlegend ?? !named.has(trace.name), meta: "chosen" });
  return [...faded, ...own.map(once)];
}

const upright = (x, style) => guide(x, 0, x, 1, { yref: "paper", line: { width: 1, ...style } });

function pauseLines({ pauses }, [from, to], color) {
  const within = pauses.x.filter((x) => from <= x && x <= to);
  return within.length > MOST_PAUSES ? [] : within.map((x) => ({ ...upright(x, { color }), name: "pause" }));
}
