// Times as text and back, and dates for an axis that counts bars or labels. All are milliseconds, in UTC.

const DAY = 86_400_000;
const PIXELS_FOR_A_DATE = 125;

const stamp = (time) => new Date(Math.round(time)).toISOString().replace("T", " ").slice(0, -1);

const toTheSecond = (time) => stamp(time).slice(0, 19);

// Reads "2024-03-08 14:30:05.250", with any part after the date left out, or an offset added.
// A time of day alone is on the day of `near`. Anything else gives NaN.
function parseTime(text, near) {
  const form = /^(\d{4}-\d\d-\d\d)?(?:[ T]*(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?))? *(Z|UTC|[+-]\d\d:\d\d)?$/i;
  const [, date, hours, rest, zone = "Z"] = text.trim().match(form) ?? [];
  if (!date && !hours) return NaN;
  const day = date ?? stamp(near).slice(0, 10);
  // Browsers read 30 February as a day in March.
  if (Number.isNaN(Date.parse(day)) || !stamp(Date.parse(day)).startsWith(day)) return NaN;
  const clock = hours ? hours.padStart(2, "0") + rest.slice(0, 10) : "00:00";
  return Date.parse(`${day}T${clock}${/\d/.test(zone) ? zone : "Z"}`);
}

// The first position in a sorted list whose value is at least this one.
function firstFrom(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// For a line whose points have these places and times: the part of the axis to show, and its times.
const timesOfPoints = (x, times) => ({
  span: [0, x.at(-1)],
  timeAt: (place) => times[Math.min(firstFrom(x, place), times.length - 1)],
});

// As many evenly spaced ticks as fit this width. Each says what time it was there.
function timeTicks(width, { span: [from, to], timeAt }) {
  const count = Math.max(1, Math.min(8, Math.floor(width / PIXELS_FOR_A_DATE)));
  const tickvals = range(0, count).map((i) => from + ((i + 0.5) * (to - from)) / count);
  const times = tickvals.map(timeAt);
  const step = Math.min(timeAt(to) - timeAt(from), ...times.slice(1).map((time, i) => time - times[i]));
  const precision = step < 2000 ? 23 : step < 120_000 ? 19 : 16;
  const ticktext = times.map(stamp).map((text) => {
    const date = text.slice(0, 10);
    return step > 3 * DAY ? date : `${text.slice(11, precision)}<br>${date}`;
  });
  return { tickvals, ticktext, tickangle: 0, range: [from, to], showgrid: false, zeroline: false, ticks: "outside" };
}
