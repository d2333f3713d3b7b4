"use strict";
// DATA comes from report/dashboard.py. Users' text reaches the page through textContent alone.

const ROWS = DATA.rows.map((values) => Object.fromEntries(DATA.keys.map((key, i) => [key, values[i]])));
const METRICS = new Map(DATA.metrics);
const LOOKS = new Map(DATA.looks);
const ALL = "all";
const MOST_BAR_GROUPS = 24; // more cannot be labelled; the other chart and the table have them all
const DEFAULT_METRICS = ["time_us", "speedup", "pct_of_limit"];

const byId = (id) => document.getElementById(id);
const unique = (values) => [...new Set(values)];
const isMeasured = (value) => value !== null && value !== "";
const order = { key: null, descending: false };

function format(value) {
  if (!isMeasured(value)) return "–";
  if (typeof value !== "number") return value;
  if (value !== 0 && Math.abs(value) < 1e-3) return value.toExponential(2);
  return value.toLocaleString("en", { maximumSignificantDigits: 4 });
}

// Choosing

/** Offer `values`, keep the choice if it is still among them, and return it. */
function offer(id, values, label = (value) => value) {
  const select = byId(id);
  const chosen = values.includes(select.value) ? select.value : values[0];
  select.replaceChildren(...values.map((value) => new Option(label(value), value, false, value === chosen)));
  return chosen;
}

/** Each menu offers only what the menus before it leave, so that no choice shows nothing. */
function currentView() {
  const op = offer("op", unique(ROWS.map((row) => row.op)));
  let rows = ROWS.filter((row) => row.op === op);
  const gpu = offer("gpu", DATA.settings.filter((name) => rows.some((row) => row.gpu === name)));
  rows = rows.filter((row) => row.gpu === gpu);
  const dtype = offer("dtype", [ALL, ...unique(rows.map((row) => row.dtype))]);
  rows = rows.filter((row) => dtype === ALL || row.dtype === dtype);
  // On a CPU only the baseline has a time, so accuracy is all that compares.
  const onHost = rows.some((row) => row.timing === "host");
  const keys = onHost ? ["rel_l2_error", "time_us"] : [...METRICS.keys()];
  const measured = keys.filter((key) => rows.some((row) => isMeasured(row[key])));
  const metric = offer("metric", measured, (key) => METRICS.get(key));
  return { rows: sorted(rows), unsorted: rows, metric, onHost };
}

/** What was not measured comes last, in either direction. */
function sorted(rows) {
  if (order.key === null) return rows;
  const key = order.key === "shape" ? "elements" : order.key;
  const compare = (a, b) => (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
  const measured = rows.filter((row) => isMeasured(row[key]));
  measured.sort((a, b) => compare(a[key], b[key]) * (order.descending ? -1 : 1));
  return [...measured, ...rows.filter((row) => !isMeasured(row[key]))];
}

// Charts

function draw(id, type, data, scales, tooltip) {
  Chart.getChart(id)?.destroy();
  byId(id).parentElement.hidden = data === null;
  if (data === null) return;
  const plugins = { legend: { labels: { usePointStyle: true } }, tooltip: { callbacks: tooltip } };
  const options = { animation: false, maintainAspectRatio: false, locale: "en", scales, plugins };
  new Chart(id, { type, data, options });
}

/** A series for each contender. Variants of one framework share its colour, in fading shades. */
function seriesOf(rows, toData) {
  return [...LOOKS].flatMap(([framework, look]) => {
    const own = rows.filter((row) => row.framework === framework);
    const variants = unique(own.map((row) => row.variant));
    return variants.map((variant, index) => ({
      label: `${look.name} ${variant}`,
      data: toData(own.filter((row) => row.variant === variant)),
      backgroundColor: look.colour + Math.round(255 - (170 * index) / variants.length).toString(16),
      borderColor: look.colour,
      pointStyle: look.point_style,
      pointRadius: 5,
      pointBackgroundColor: "transparent", // good kernels land on top of each other
      pointBorderWidth: 1.5,
      maxBarThickness: 60,
    }));
  });
}

function drawCharts({ unsorted, metric }) {
  // A failed case has no place in a chart, nor has a time that the card's peak rules out.
  const isShown = (row) => row.status === "ok" && (row.ranked || metric === "rel_l2_error");
  const rows = unsorted.filter((row) => metric && isShown(row) && isMeasured(row[metric]));
  const axis = (text, more) => ({ title: { display: true, text }, ...more });
  const y = axis(METRICS.get(metric), { beginAtZero: true, ticks: { callback: format } });
  const label = (item) => `${item.dataset.label}: ${format(item.parsed.y)}`;

  const allRuns = new Map(rows.map((row) => [row.timing_run, `${row.shape} ${row.dtype}`]));
  const runs = [...allRuns.keys()].slice(-MOST_BAR_GROUPS);
  const bars = {
    labels: runs.map((run) => allRuns.get(run)),
    datasets: seriesOf(rows, (own) => runs.map((run) => own.find((r) => r.timing_run === run)?.[metric] ?? null)),
  };
  const cut = runs.length < allRuns.size ? ` (the last ${runs.length} of ${allRuns.size})` : "";
  draw("by-workload", "bar", rows.length ? bars : null, { x: axis(`Workload${cut}`), y }, { label });

  const toPoints = (own) => own.map((row) => ({ x: row.elements, y: row[metric], run: row.timing_run }));
  const hasSizes = unique(rows.map((row) => row.elements)).length > 1;
  const ticks = { format: { notation: "compact" }, maxTicksLimit: 8 };
  const x = axis("Product of the shape’s dimensions", { type: "logarithmic", ticks });
  const title = (items) => allRuns.get(items[0].raw.run);
  draw("by-size", "scatter", hasSizes ? { datasets: seriesOf(rows, toPoints) } : null, { x, y }, { label, title });
}

// The table

function drawTable({ rows, metric }) {
  const metrics = unique([metric, ...DEFAULT_METRICS].filter(Boolean));
  const columns = [
    ...Object.entries({ shape: "Shape", dtype: "Precision", framework: "Framework", variant: "Variant" }),
    ["status", "Status"],
    ...metrics.map((key) => [key, METRICS.get(key)]),
    ...Object.entries({ verdict: "Verdict", reason: "Reason", flags: "Flags" }),
  ].filter(([key]) => rows.some((row) => isMeasured(row[key])));
  const classOf = (key) => (METRICS.has(key) ? "number" : ["reason", "flags"].includes(key) ? "note" : "");
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const headers = columns.map(([key, title]) => {
    const header = element("th", { className: classOf(key) });
    header.append(element("button", { id: `sort-${key}`, textContent: title, onclick: () => sortBy(key) }));
    if (order.key === key) header.ariaSort = order.descending ? "descending" : "ascending";
    return header;
  });
  const lines = rows.map((row) => {
    const line = element("tr");
    const text = (key) => (key === "framework" ? LOOKS.get(row.framework).name : format(row[key]));
    line.append(...columns.map(([key]) => element("td", { className: classOf(key), textContent: text(key) })));
    return line;
  });
  document.querySelector("thead tr").replaceChildren(...headers);
  document.querySelector("tbody").replaceChildren(...lines);
}

function sortBy(key) {
  Object.assign(order, { key, descending: order.key === key && !order.descending });
  drawTable(currentView());
  byId(`sort-${key}`).focus();
}

// CSV

function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run text that starts like a formula.
  const text = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

function download(rows) {
  const lines = [DATA.keys, ...rows.map((row) => DATA.keys.map((key) => csvField(row[key])))];
  const text = "\ufeff" + lines.map((fields) => fields.join(",") + "\r\n").join(""); // Excel needs the BOM
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "kernelscope-results.csv" }).click();
}

function update() {
  const view = currentView();
  const host = view.onHost ? " These ran on a CPU, and say nothing about GPU speed." : "";
  byId("note").textContent = ROWS.length
    ? `Showing ${view.rows.length} of ${ROWS.length} cases.${host}`
    : "There are no benchmark results.";
  drawCharts(view);
  drawTable(view);
}

document.querySelector("form").onchange = update;
byId("download-view").onclick = () => download(currentView().rows);
byId("download-all").onclick = () => download(ROWS);
update();
