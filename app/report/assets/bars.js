// One symbol's bar lengths and thresholds over time.

async function showBars(series, clock) {
  const { merged, x, ticks, seconds, threshold } = series.lengths;
  setText("bars-title", `Bar lengths and thresholds: ${series.symbol}`);
  setText("bars-note", merged > 1 ? `Each point is the median of ${grouped(merged)} bars.` : "");
  const more = {
    text: x.map((bar) => toTheSecond(clock.timeAt(bar))),
    hovertemplate: "%{text}<br>%{y:,.5~r}<extra></extra>",
  };
  const times = { span: [0, series.bars + 1], timeAt: clock.timeAt };
  const draw = (id, y, unit, scale) =>
    chart(id, [line(x, y, "", COLOURS.accent, more)], { yaxis: axis(unit, scale) }, times);
  const lasting = seconds.filter((value) => value > 0);
  const varied = Math.max(...lasting) > 100 * Math.min(...lasting);
  await draw("bar-ticks", ticks, "ticks", { rangemode: "tozero" });
  await draw("bar-seconds", seconds, "seconds", varied ? { type: "log", dtick: 1 } : { rangemode: "tozero" });
  await draw("bar-threshold", threshold, series.unit, { rangemode: "tozero" });
}
