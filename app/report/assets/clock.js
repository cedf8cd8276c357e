// The time at each place on one symbol's bar axis, and the place of each time.

// Within a bar it goes by the entries and exits, whose times are known. At a pause it jumps.
class Clock {
  constructor({ bars, merged, start, steps, pauses, signals }) {
    let time = 0;
    this.closeX = steps.map((_, i) => Math.min((i + 1) * merged, bars));
    this.closeTimes = steps.map((step) => (time += step));
    const { x, held, entered, lasted } = signals;
    const known = [
      [0, start],
      ...this.closeX.map((place, i) => [place, this.closeTimes[i]]),
      ...x.map((place, i) => [place, entered[i]]),
      ...x.flatMap((place, i) => (held[i] === null ? [] : [[place + held[i], entered[i] + lasted[i]]])),
      ...pauses.x.flatMap((place, i) => [[place, pauses.before[i]], [place, pauses.after[i]]]),
    ].sort((one, other) => one[1] - other[1] || one[0] - other[0]);
    let farthest = 0;
    this.places = known.map(([place]) => (farthest = Math.max(farthest, place)));
    this.times = known.map(([, when]) => when);
  }

  timeAt = (place) => interpolated(place, this.places, this.times);

  placeOf = (time) => interpolated(time, this.times, this.places);
}

function interpolated(value, from, to) {
  const next = firstFrom(from, value);
  if (next === 0 || next === from.length) return next ? to.at(-1) : to[0];
  return to[next - 1] + ((to[next] - to[next - 1]) * (value - from[next - 1])) / (from[next] - from[next - 1]);
}
