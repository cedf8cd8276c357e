// Each model's running results, for all signals or for the calm or the volatile ones.

async function showRunning(running) {
  const { lines, table } = running.regimes[byId("regime").value];
  byId("regime").onchange = () => inTurn(() => showRunning(running));
  setTable("running-table", table);
  const hasR = showIf("r-figure", lines.some(({ r }) => r));
  const draw = (measure, format, scale) => modelLines(`running-${measure}`, running, lines, measure, format, scale);
  await draw("return", "+.2%", PERCENT);
  await draw("sign", "+,");
  if (hasR) await draw("r", "+.3f", lines.some(({ r }) => r?.some(Boolean)) ? {} : { range: [-0.1, 0.1] });
}
