// What all charts share: axes, one zoom, the tooltip, and marks for limits, breaches and the stop.

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].concat(
  [1, 2, 3, 6, 12, 24, 48, 120, 240, 720, 2400, 24000, 240000].map((hours) => hours * 3600),
);
const plots = new Map(); // by the figure that holds each

const resizer = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const plot = plots.get(target);
    if (plot && plot.width !== target.clientWidth)
      plot.setSize({ width: target.clientWidth, height: plot.height });
  }
});

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

function wholeRun() {
  const [{ start, end }] = data.steps;
  return { min: Math.min(0, unpack(start)[0]), max: Math.max(unpack(end).at(-1), data.stop?.at ?? 0) };
}

function zoomedSpan() {
  const [min, max] = [selectedNumber("from"), selectedNumber("to")];
  return min !== null && max !== null && min < max ? { min, max } : wholeRun();
}

function zoom(from, to) {
  select({ from, to });
  const span = zoomedSpan();
  for (const plot of plots.values()) plot.setScale("x", span);
  byId("unzoom").hidden = from === null;
}

function zoomToDrag(plot) {
  const { left, width } = plot.select;
  if (width > 0) {
    plot.setSelect({ width: 0, height: 0 }, false);
    zoom(Math.floor(plot.posToVal(left, "x")), Math.ceil(plot.posToVal(left + width, "x")));
  }
}

function clearPlots(parent) {
  for (const figure of parent.children) {
    plots.get(figure)?.destroy();
    plots.delete(figure);
    resizer.unobserve(figure);
  }
  parent.replaceChildren();
}

// `top(highest)` may raise the scale; `marks(plot)` gives elements to lay `under` and `over` the lines;
// `describe(index)` gives the tooltip's lines.
function addPlot(figure, { height, columns, series, bands, top = (highest) => highest, marks, describe }) {
  const axis = {
    stroke: () => colour("faint"),
    grid: { stroke: () => colour("grid"), width: 1 },
    ticks: { show: false },
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
  };
  const [under, over] = [element("div", { className: "marks" }), element("div", { className: "marks" })];
  const drawMarks = (plot) => {
    const own = marks(plot);
    under.replaceChildren(...own.under.filter(Boolean));
    over.replaceChildren(...[...own.over, stopMark(plot)].filter(Boolean));
  };
  const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });
  const tick = (value) => (value >= 100_000 ? compact.format(value) : amount(value, ""));
  const options = {
    width: figure.clientWidth,
    height,
    padding: [18, 30, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 5 },
      sync: { key: "report", filters: { pub: (type) => type === "mousemove" } },
      bind: { dblclick: () => () => zoom(null, null) },
    },
    scales: {
      x: { time: false, ...zoomedSpan() },
      y: { range: (_, __, highest) => [0, 1.1 * top(highest ?? 0) || 1] },
    },
    axes: [
      { ...axis, size: 28, space: 70, incrs: TICK_SECONDS, values: (_, ticks) => ticks.map(clock) },
      { ...axis, size: 56, space: 28, values: (_, ticks) => ticks.map(tick) },
    ],
    series: [{}, ...series],
    bands,
    hooks: { draw: [drawMarks], setSelect: [zoomToDrag] },
  };
  const plot = new uPlot(options, columns, figure);
  plot.under.append(under);
  plot.over.append(over);
  const explain = (event) => showTooltip(event, describe(plot.posToIdx(event.offsetX)));
  plot.over.addEventListener("mousemove", explain);
  plot.over.addEventListener("click", explain);
  plot.over.addEventListener("mouseleave", hideTooltip);
  plots.set(figure, plot);
  resizer.observe(figure);
  return plot;
}

function spanMark(plot, className, from, to) {
  const { min, max } = plot.scales.x;
  if (to < min || from > max) return null;
  const [left, right] = [Math.max(from, min), Math.min(to, max)].map((time) => plot.valToPos(time, "x"));
  return element("div", { className, style: `left: ${left}px; width: ${right - left}px` });
}

function stopMark(plot) {
  const mark = data.stop && spanMark(plot, "stop", data.stop.at, data.stop.at);
  if (mark) {
    mark.classList.toggle("early", plot.valToPos(data.stop.at, "x") < 130);
    mark.append(element("span", {}, data.stop.text));
  }
  return mark;
}

function showTooltip({ clientX, clientY }, lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map((line) => element("div", {}, line)));
  tooltip.hidden = false;
  const beside = (pointer, size, room) =>
    pointer + size + 30 < room ? pointer + 14 : Math.max(0, pointer - size - 14);
  tooltip.style.left = `${beside(clientX, tooltip.offsetWidth, innerWidth)}px`;
  tooltip.style.top = `${beside(clientY, tooltip.offsetHeight, innerHeight)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
