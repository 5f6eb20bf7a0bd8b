// The charts of one label or the whole test, with the limits and breaches of its rules.

// `wide` names a line whose steps are longer than a second.
// A `quiet` line is off unless it explains a rule that did not hold.
const CHARTS = {
  times: {
    title: "Response time",
    unit: "ms",
    lines: {
      peak_ms: { name: "max", colour: "grey", quiet: true },
      peak_p90_ms: { name: "p90", wide: "worst p90", colour: "purple" },
      peak_mean_ms: { name: "worst average", colour: "blue", faint: true },
      latency_ms: { name: "average latency", colour: "teal" },
      mean_ms: { name: "average", colour: "blue" },
    },
  },
  errors: {
    title: "Errors",
    unit: "%",
    lines: {
      peak_error_pct: { name: "worst second", colour: "bad", faint: true },
      error_pct: { name: "errors", colour: "bad" },
    },
  },
  throughput: {
    title: "Throughput",
    unit: "/s",
    lines: {
      peak_requests_per_sec: { name: "highest second", colour: "teal", faint: true },
      lowest_requests_per_sec: { name: "lowest second", colour: "doubtful", faint: true },
      requests_per_sec: { name: "requests", colour: "teal" },
    },
  },
  // A series belongs to the whole test, and is charted beside any label.
  ...Object.fromEntries(
    Object.entries(data.series ?? {}).map(([id, [title, unit]]) => [
      id,
      { title, unit, lines: { [id]: { name: "whole test", colour: "grey" } } },
    ]),
  ),
  bytes: { title: "Received", unit: "B/s", lines: { bytes_per_sec: { name: "bytes", colour: "teal" } } },
};
const BRIDGED_SILENCE_S = 10;
const FARTHEST_LIMIT = 5; // times the highest value: a limit beyond that would flatten the lines
const MOST_PARTS = 8;

function selectedView() {
  const firstTrouble = data.rules.find((rule) => rule.tone === "bad" && viewOf.has(rule.row));
  return viewOf.get(selectedNumber("label")) ?? viewOf.get(firstTrouble?.row) ?? data.views[0];
}

const gridOf = (view) => data.steps[view === data.views[0] ? 0 : 1];

// The view's steps, with an empty one wherever time jumps to another run, so that lines break there.
function stepsOf(view) {
  const [starts, ends] = [gridOf(view).start, gridOf(view).end].map(unpack);
  return starts.flatMap((start, index) => {
    const step = { start, end: ends[index], index };
    return index && start > ends[index - 1] + 0.5
      ? [{ start: ends[index - 1], end: start, index: null }, step]
      : [step];
  });
}

// Thin traffic leaves seconds without a sample. uPlot draws across `undefined` and breaks at null.
function bridged(values, steps) {
  let last = null;
  values.forEach((value, index) => {
    if (value === null) return;
    if (last !== null && steps[index].start - steps[last].end < BRIDGED_SILENCE_S)
      values.fill(undefined, last + 1, index);
    last = index;
  });
  return values;
}

// A value with no neighbour has no line, so it gets a dot.
function loneValues(plot, series) {
  const values = plot.data[series];
  const breaksAt = (index) => values[index] === null || !(index in values);
  return [...values.keys()].filter(
    (index) => values[index] !== null && breaksAt(index - 1) && breaksAt(index + 1),
  );
}

function breachMarks(plot, rule) {
  const pixel = (plot.scales.x.max - plot.scales.x.min) / plot.width;
  const edges = unpack(rule.breaches);
  // A rule may be breached thousands of times: spans within a pixel of each other are drawn as one.
  const seen = edges.filter((_, index) => {
    const end = index % 2 ? index : index - 1;
    return index === 0 || index === edges.length - 1 || edges[end + 1] - edges[end] > pixel;
  });
  return seen.map(
    (from, index) => index % 2 === 0 && spanMark(plot, `breach ${rule.tone}`, from, seen[index + 1]),
  );
}

function limitMarks(plot, rules) {
  let captioned = Infinity;
  const drawn = rules.filter(({ limit }) => limit !== null && limit >= 0 && limit <= plot.scales.y.max);
  return drawn
    .sort((one, other) => one.limit - other.limit)
    .map((rule) => {
      const top = plot.valToPos(rule.limit, "y");
      const mark = element("div", { className: `limit ${rule.tone}`, style: `top: ${top}px` });
      if (captioned - top > 16) {
        mark.append(element("span", {}, `limit ${rule.limitText}`));
        captioned = top;
      }
      return mark;
    });
}

function addChart(figure, id, view) {
  const steps = stepsOf(view);
  const { title, unit } = CHARTS[id];
  const rules = data.rules.filter((rule) => rule.row === view.row && rule.chart === id);
  const lines = Object.entries(CHARTS[id].lines)
    .filter(([key]) => key in view.lines)
    .map(([key, line]) => {
      const values = unpack(view.lines[key]);
      const wanted = !line.quiet || rules.some((rule) => rule.line === key && rule.tone !== "good");
      return {
        key,
        name: (gridOf(view).seconds > 1 && line.wide) || line.name,
        stroke: colour(line.colour) + (line.faint ? "66" : ""),
        width: line.faint ? 1 : 1.4,
        show: selection.has(key) ? selection.get(key) === "true" : wanted,
        values: bridged(
          steps.map(({ index }) => values[index] ?? null),
          steps,
        ),
      };
    });
  const caption = element("figcaption", {}, element("h3", {}, title, " ", element("small", {}, unit)));
  figure.append(caption);
  const plot = addPlot(figure, {
    height: 200,
    columns: [steps.map(({ start, end }) => (start + end) / 2), ...lines.map((line) => line.values)],
    series: lines.map(({ stroke, width, show }) => {
      return { stroke, width, show, points: { show: false, filter: loneValues, size: 4, fill: stroke } };
    }),
    top: (highest) => {
      const near = rules.filter(
        (rule) => rule.tone !== "good" || !highest || rule.limit <= FARTHEST_LIMIT * highest,
      );
      const top = Math.max(highest, ...near.map((rule) => rule.limit));
      return id === "errors" ? Math.min(top, 95) : top;
    },
    marks: (plot) => ({
      under: ["doubtful", "bad"]
        .flatMap((tone) => rules.filter((rule) => rule.tone === tone))
        .flatMap((rule) => breachMarks(plot, rule)),
      over: limitMarks(plot, rules),
    }),
    describe: (index) => {
      const { start, end } = steps[index];
      const figures = lines
        .filter(({ values }) => Number.isFinite(values[index]))
        .map(({ name, values }) => `${name}: ${amount(values[index], unit)}`);
      const when = `${end - start > 1.5 ? `${clock(start)} to ` : ""}${clock(end)} (${timeOfDay(end)})`;
      return [when, ...(figures.length ? figures.reverse() : ["No request ended."])];
    },
  });
  caption.append(...lines.map((line, index) => lineSwitch(plot, line, index + 1)).reverse());
  figure.append(element("ul", {}, ...rules.map(ruleCaption)));
}

function lineSwitch(plot, line, series) {
  const button = element("button", { ariaPressed: line.show, style: `--tone: ${line.stroke}` }, line.name);
  button.onclick = () => {
    const show = !plot.series[series].show;
    plot.setSeries(series, { show });
    button.ariaPressed = show;
    select({ [line.key]: show });
  };
  return button;
}

function ruleCaption(rule) {
  return element("li", { className: rule.tone }, `${rule.outcome}: `, element("code", {}, rule.text));
}

function drawTimeline() {
  const view = selectedView();
  byId("view").value = view.row;
  const resolution =
    gridOf(view).seconds > 1 ? `Steps of ${gridOf(view).seconds} s keep their worst second. ` : "";
  byId("step").textContent = `${resolution}Drag to zoom, double-click to zoom out.`;
  clearPlots(byId("charts"));
  const viewFor = (id) => (id in data.series ? data.views[0] : view);
  const ids = Object.keys(CHARTS).filter((id) =>
    Object.keys(CHARTS[id].lines).some((key) => key in viewFor(id).lines),
  );
  const figures = ids.map((id) => element("figure", { id: `chart-${id}` }));
  byId("charts").append(...figures);
  ids.forEach((id, index) => addChart(figures[index], id, viewFor(id)));
}

function showLabel(row) {
  select({ label: row });
  drawTimeline();
}

// Runs that lie days apart in one file are slivers on one axis, so each gets a button.
function partButtons() {
  const { min, max } = wholeRun();
  const jumps = stepsOf(data.views[0])
    .filter((step) => step.index === null)
    .slice(0, MOST_PARTS);
  const edges = jumps.length ? [min, ...jumps.flatMap((jump) => [jump.start, jump.end]), max] : [];
  return Array.from({ length: edges.length / 2 }, (_, part) =>
    element("button", { onclick: () => zoom(edges[2 * part], edges[2 * part + 1]) }, `Run ${part + 1}`),
  );
}

function startTimeline() {
  const [whole, ...labels] = data.views;
  labels.sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }));
  byId("view").append(...[whole, ...labels].map((view) => element("option", { value: view.row }, view.name)));
  byId("view").onchange = (event) => showLabel(event.target.value);
  const unzoom = { id: "unzoom", hidden: !selection.has("from"), onclick: () => zoom(null, null) };
  byId("zooms").append(...partButtons(), element("button", unzoom, "Zoom out"));
  drawTimeline();
}
