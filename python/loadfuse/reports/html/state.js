// The report's data, what the reader has selected, and small helpers. Users' text only ever enters the
// page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const viewOf = new Map(data.views.map((view) => [view.row, view]));

// Kept in the address, so that it outlives a reload and can be sent to a colleague.
const selection = new URLSearchParams(location.hash.slice(1));

function select(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) selection.delete(name);
    else selection.set(name, value);
  }
  history.replaceState(null, "", `#${selection}`);
}

function selectedNumber(name) {
  const number = Number.parseFloat(selection.get(name));
  return Number.isFinite(number) ? number : null;
}

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A value that is missing becomes null, which uPlot draws as a gap.
function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return Array.from(new Float32Array(bytes.buffer), (value) => (Number.isFinite(value) ? value : null));
}

function clock(elapsed) {
  const seconds = Math.max(0, Math.round(elapsed));
  const minutesAndSeconds = new Date(seconds * 1000).toISOString().slice(14, 19);
  return seconds < 3600 ? minutesAndSeconds : `${Math.floor(seconds / 3600)}:${minutesAndSeconds}`;
}

function timeOfDay(elapsed) {
  const second = Math.round(data.startMs / 1000 + elapsed);
  return `${new Date(second * 1000).toISOString().slice(11, 19)} UTC`;
}

function amount(value, unit) {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return `${value.toLocaleString("en-US", digits)} ${unit}`.trim();
}
