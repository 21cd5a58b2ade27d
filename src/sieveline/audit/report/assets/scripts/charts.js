// Bar charts over time. A bar is a link that narrows the report to its period.

const MOST_BARS = 60;
const FEWEST_BARS = 3; // with a value; fewer say no more than the totals do
const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const BAR_WIDTHS = [
  MINUTE,
  5 * MINUTE,
  15 * MINUTE,
  HOUR,
  3 * HOUR,
  6 * HOUR,
  12 * HOUR,
  DAY,
  2 * DAY,
  7 * DAY,
];
const TIME_UNITS = [
  ["day", DAY],
  ["hour", HOUR],
  ["minute", MINUTE],
];

function charts(chosenRows) {
  const timeline = timelineOf(chosenRows);
  const figures = [
    chart("withheld", "Records withheld", timeline, (sums) => sums.of("withheld")),
    chart("hits", "Hits", timeline, (sums) => sums.of("hit")),
    chart("saved", "Tokens saved", timeline, (sums) => sums.tokensSaved),
  ].filter(Boolean);
  return figures.length > 0 && make("div.charts", figures);
}

// Equal periods from the first row to the last, each with its sums.
function timelineOf(chosenRows) {
  const first = chosenRows.at(-1).time;
  const last = chosenRows[0].time;
  const barsAt = (width) => Math.floor(last / width) - Math.floor(first / width) + 1;
  let width = BAR_WIDTHS.find((own) => barsAt(own) <= MOST_BARS) ?? BAR_WIDTHS.at(-1);
  while (barsAt(width) > MOST_BARS) width *= 2;
  const byStart = groupedBy(chosenRows, (row) => row.time - (row.time % width));
  const periods = [];
  for (let start = first - (first % width); start <= last; start += width) {
    periods.push({ start, end: start + width, sums: new Sums(byStart.get(start) ?? []) });
  }
  return { width, periods };
}

function chart(id, title, { width, periods }, measure) {
  const values = periods.map((own) => measure(own.sums));
  if (values.filter(Boolean).length < FEWEST_BARS) return null;
  const top = roundedUp(Math.max(0, ...values));
  const bottom = -roundedUp(-Math.min(0, ...values));
  const heightOf = (value) => (100 * Math.abs(value)) / (top - bottom);
  const labelOf = (start) => toTheMinute(start).slice(0, width < DAY ? 16 : 10);

  const bars = periods.map(({ start, end }, index) => {
    const value = values[index];
    if (!value) return make("span");
    const bar = make(value > 0 ? "span.bar" : "span.bar.negative");
    bar.style.height = `${heightOf(value)}%`;
    if (value > 0) bar.style.bottom = `${heightOf(bottom)}%`;
    else bar.style.top = `${heightOf(top)}%`;
    const column = link(overviewAddress({ since: isoTime(start), until: isoTime(end) }), bar);
    column.title = column.ariaLabel = `${labelOf(start)}: ${number(value)}`;
    column.tabIndex = -1; // the keyboard has the controls for this
    return column;
  });
  const zeroLine = make("span.zero", top > 0 && bottom < 0 && quiet("0"));
  zeroLine.style.top = `${heightOf(top)}%`;
  return make(
    `figure#chart-${id}`,
    make("figcaption", make("b", title), quiet(` per ${lengthInWords(width)}`)),
    make(
      "div.plot",
      make("div.scale", quiet(shortNumber(top)), quiet(shortNumber(bottom || 0))),
      make("div.bars", zeroLine, bars),
      make("div.ends", quiet(labelOf(periods[0].start)), quiet(labelOf(periods.at(-1).start))),
    ),
  );
}

function roundedUp(value) {
  const step = Math.max(1, 10 ** (String(value).length - 1) / 2);
  return Math.ceil(value / step) * step;
}

function lengthInWords(seconds) {
  const [unit, length] = TIME_UNITS.find(([, own]) => seconds >= own);
  return seconds === length ? unit : counted(seconds / length, unit);
}
