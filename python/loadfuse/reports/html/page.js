// Starts the page, and reloads it while the test runs.

const REFRESH_MS = 4000;

function followLink({ target }) {
  const { view, anomaly } = target.closest("button")?.dataset ?? {};
  if (view) {
    showLabel(view);
    byId("timeline").scrollIntoView({ block: "nearest" });
  } else if (anomaly) {
    const { row, start, end } = data.anomalies[anomaly];
    const { min, max } = zoomedSpan();
    if (end < min || start > max) zoom(null, null);
    showLabel(row);
    showMetric(data.anomalies[anomaly]);
    byId("anomalies").scrollIntoView({ block: "nearest" });
  }
}

function keepRefreshing() {
  let timer;
  const postpone = () => {
    clearTimeout(timer);
    // A reload would close an open list under the reader's hand.
    const choosing = () => document.activeElement === byId("view");
    if (byId("refresh").checked)
      timer = setTimeout(() => (choosing() ? postpone() : location.reload()), REFRESH_MS);
  };
  for (const type of ["pointerdown", "keydown", "change"]) document.addEventListener(type, postpone);
  byId("view")?.addEventListener("change", ({ target }) => target.blur());
  postpone();
}

startTables();
if (data.views.length) {
  startTimeline();
  startAnomalies();
  document.addEventListener("click", followLink);
  document.addEventListener("scroll", hideTooltip);
  matchMedia("(prefers-color-scheme: dark)").onchange = () => location.reload();
}
if (data.running) keepRefreshing();
