// The metrics tree, and the chart of one metric's points against their normal range.

const CLICK_REACH_PX = 8;

const anomaliesOf = (row, series) =>
  data.anomalies.filter(
    (anomaly) => anomaly.row === row && (series === undefined || anomaly.series === series),
  );
const rankSum = (anomalies) => anomalies.reduce((sum, anomaly) => sum + anomaly.rank, 0);

function selectedMetric() {
  const chosen = { row: selectedNumber("row"), series: selectedNumber("series") };
  const firstMovers = [...document.querySelectorAll("[data-anomaly]")].map(
    (button) => data.anomalies[button.dataset.anomaly],
  );
  const candidates = [chosen, ...firstMovers.sort((one, other) => other.rank - one.rank)];
  return (
    candidates.find(({ row, series }) => viewOf.get(row)?.dots[series]) ?? {
      row: data.views[0].row,
      series: 0,
    }
  );
}

// An anomaly is known by its start, as its place in the list can change between live snapshots.
function showMetric({ row, series, start = null }) {
  select({ row, series, anomaly: start });
  drawAnomalies();
}

function anomalySentence({ rank, start, end, notified, ongoing, values }) {
  const until = ongoing ? (data.running ? "now" : "the end") : clock(end);
  return `Rank ${rank.toFixed(1)}, ${clock(start)} to ${until} (notified at ${clock(notified)}): ${values}`;
}

function drawAnomalies() {
  const { row, series } = selectedMetric();
  const view = viewOf.get(row);
  const anomalies = anomaliesOf(row, series);
  const figure = element("figure", {});
  const [metric, unit] = data.metrics[series];
  figure.append(element("h3", {}, `${view.name}: ${metric} `, element("small", {}, unit)));
  clearPlots(byId("anomaly-chart"));
  byId("anomaly-chart").append(figure);
  markTree();
  byId("anomaly-list").replaceChildren();
  if (!view.dots[series]) {
    figure.append(element("p", {}, "Anomaly detection judged no point of this metric."));
    return;
  }
  const plot = addDots(figure, view.dots[series], anomalies, unit);
  const buttons = anomalies.map((anomaly) =>
    element("button", { onclick: () => shade(anomaly) }, anomalySentence(anomaly)),
  );
  const markButtons = () =>
    buttons.forEach(
      (button, index) => (button.ariaCurrent = anomalies[index].start === selectedNumber("anomaly")),
    );
  function shade(anomaly) {
    select({ row, series, anomaly: anomaly?.start ?? null });
    markButtons();
    plot.redraw(false);
  }
  plot.over.addEventListener("click", ({ offsetX }) => {
    const within =
      (reach) =>
      ({ start, end }) =>
        offsetX >= plot.valToPos(start, "x") - reach && offsetX <= plot.valToPos(end, "x") + reach;
    shade(anomalies.find(within(0)) ?? anomalies.find(within(CLICK_REACH_PX)));
  });
  markButtons();
  byId("anomaly-list").append(...buttons.map((button) => element("li", {}, button)));
}

function addDots(figure, dots, anomalies, unit) {
  const [times, values, lows, highs] = [dots.time, dots.value, dots.low, dots.high].map(unpack);
  const deviating = new Set(unpack(dots.deviating));
  // A point stands at the end of the seconds that it pools; the half second absorbs float32's rounding.
  const anomalyAt = times.map((time) =>
    anomalies.find(({ start, end }) => time > start + 0.5 && time < end + 0.5),
  );
  const only = (wanted) => values.map((value, index) => (wanted(index) ? value : null));
  const dotsIn = (name, size) => ({
    show: true,
    size,
    width: 0,
    space: 0,
    fill: colour(name),
    stroke: colour(name),
  });
  const edge = { stroke: `${colour("teal")}55`, width: 1, auto: false, points: { show: false } };
  // The range widens without bound as traffic dies away, so only its usual height sets the scale.
  const knownHighs = highs.filter((high) => high !== null).sort((one, other) => one - other);
  const usualHigh = knownHighs[Math.floor(0.9 * knownHighs.length)] ?? 0;
  return addPlot(figure, {
    height: 280,
    columns: [
      times,
      highs,
      lows,
      values,
      only((index) => deviating.has(index)),
      only((index) => anomalyAt[index]),
    ],
    series: [
      edge,
      edge,
      { paths: () => null, points: dotsIn("blue", 4) },
      { paths: () => null, points: dotsIn("doubtful", 5) },
      { stroke: colour("bad"), width: 5, points: dotsIn("bad", 5) },
    ],
    bands: [{ series: [1, 2], fill: `${colour("teal")}22` }],
    top: (highest) => Math.max(highest, usualHigh),
    marks: (plot) => {
      const anomaly = anomalies.find(({ start }) => start === selectedNumber("anomaly"));
      const shading = anomaly && spanMark(plot, "shading", anomaly.start, anomaly.end);
      if (shading) shading.style.opacity = 0.06 + 0.06 * anomaly.rank;
      return { under: [shading], over: [] };
    },
    describe: (index) => [
      `${clock(times[index])} (${timeOfDay(times[index])})`,
      `${amount(values[index], unit)}${deviating.has(index) ? ", outside the range" : ""}`,
      highs[index] === null
        ? "Still learning the normal range"
        : `Normal range: ${amount(lows[index], "")} to ${amount(highs[index], unit)}`,
      ...(anomalyAt[index] ? [`Anomaly. ${anomalySentence(anomalyAt[index])}`] : []),
    ],
  });
}

function tally(anomalies) {
  return anomalies.length ? element("b", {}, `${rankSum(anomalies).toFixed(1)} (${anomalies.length})`) : "";
}

function branch(view, anomalies) {
  const details = element(
    "details",
    { id: `branch-${view.row}` },
    element("summary", {}, tally(anomalies), view.name),
  );
  data.metrics.forEach(([metric], series) => {
    if (!view.dots[series]) return;
    const leaf = { id: `leaf-${view.row}-${series}`, onclick: () => showMetric({ row: view.row, series }) };
    details.append(
      element("button", leaf, tally(anomalies.filter((anomaly) => anomaly.series === series)), metric),
    );
  });
  return details;
}

function markTree() {
  const { row, series } = selectedMetric();
  byId("tree").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const leaf = byId(`leaf-${row}-${series}`);
  if (!leaf) return;
  leaf.ariaCurrent = true;
  leaf.parentElement.open = true;
  const [own, pane] = [leaf, byId("tree")].map((node) => node.getBoundingClientRect());
  if (own.top < pane.top || own.bottom > pane.bottom)
    byId("tree").scrollTop += own.top - pane.top - pane.height / 2;
}

function startAnomalies() {
  const judged = data.views.filter((view) => view.dots.some(Boolean));
  byId("anomalies").hidden = !judged.length;
  if (!judged.length) return;
  const [whole, ...labels] = judged.map((view) => [view, anomaliesOf(view.row)]);
  labels.sort(([, one], [, other]) => rankSum(other) - rankSum(one));
  byId("tree").append(...[whole, ...labels].map(([view, anomalies]) => branch(view, anomalies)));
  drawAnomalies();
}
