"use strict";
// One case beside the fastest contender of its timing run: figures, counters, diagnosis, samples and source.

const SIDE_COLOURS = ["#D55E00", "#0072B2"];

function drawCase(id) {
  const [dialog, row] = [byId("case"), ROWS.find((row) => row.id === id)];
  if (!row) return dialog.close();
  const sides = [row, ...ROWS.filter((other) => other.id === row.rival)];
  const titles = sides.map(
    (side, i) => contenderOf(side) + (side.is_fastest ? " (fastest)" : i ? " (runner-up)" : ""),
  );
  const workload = [row.op, row.dtype, row.shape].filter(Boolean).join(" ");

  byId("case-title").textContent = `${contenderOf(row)}: ${workload} on ${row.gpu}`;
  byId("case-facts").replaceChildren(
    element("p", { className: "quiet" }, `Experiment ${row.experiment}, sweep ${row.sweep_id}`),
    ...[...remarksOn(row), row.gap].filter(Boolean).map((text) => element("p", {}, text)),
    sideBySide("Result", titles, figuresOf(sides)),
    sideBySide("Counters", titles, countersOf(sides)),
    sideBySide("Diagnosis", titles, [["", ...sides.map((side) => side.diagnosis.join("\n") || null)]]),
  );
  byId("case-sources").replaceChildren(...sides.map((side, i) => sourcesOf(side, titles[i])));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  draw("samples", samplesChart(sides));
}

/** `lines` hold a label and a value for each side. Those with no value are left out, as is an empty table. */
function sideBySide(heading, titles, lines) {
  const filled = lines.filter(([, ...values]) => values.some((value) => isMeasured(value) && value !== "–"));
  if (!filled.length) return "";
  const isLabelled = filled.some(([label]) => label);
  const line = (tag, cells) =>
    element("tr", {}, ...cells.slice(isLabelled ? 0 : 1).map((text) => element(tag, {}, text)));
  const body = filled.map(([label, ...values]) => line("td", [label, ...values.map(format)]));
  return element(
    "section",
    {},
    element("h3", {}, heading),
    element("table", {}, line("th", ["", ...titles]), ...body),
  );
}

function figuresOf(sides) {
  const each = (label, value) => [label, ...sides.map(value)];
  return [
    each("Status", (side) => side.status),
    ...[...METRICS]
      .map(([key, label]) =>
        each(label, (side) => {
          const interval = key.endsWith("speedup") && intervalOf(side, key);
          return interval
            ? `${format(side[key])} (${interval}), ${side[key.replace("speedup", "verdict")]}`
            : side[key];
        }),
      )
      .filter(([label]) => ![METRICS.get("dram_pct"), METRICS.get("sm_pct")].includes(label)),
    each("Configuration", (side) =>
      Object.entries(side.config)
        .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
        .join(", "),
    ),
  ];
}

/** A case without counters has the reason in their place. */
function countersOf(sides) {
  const has = (side) => Array.isArray(side.counters);
  return [
    ["Not collected", ...sides.map((side) => (has(side) ? null : (side.counters ?? "none were captured")))],
    ...DATA.counter_labels.map((label, i) => [
      label,
      ...sides.map((side) => (has(side) ? side.counters[i] : null)),
    ]),
  ];
}

function samplesChart(sides) {
  const datasets = sides
    .flatMap((side, i) =>
      [
        ["samples_us", "", "circle"],
        ["wall_samples_us", ", wall clock", "triangle"],
      ].map(([key, clock, pointStyle]) => ({
        label: contenderOf(side) + clock,
        data: side[key].map((y, place) => ({ x: place + 1, y })),
        borderColor: SIDE_COLOURS[i],
        backgroundColor: "transparent",
        pointStyle,
      })),
    )
    .filter((dataset) => dataset.data.length);
  if (!datasets.length) return null;
  const scales = {
    x: axis("Samples, in the order taken", { ticks: { precision: 0 } }),
    y: axis("Time (µs)"),
  };
  return {
    type: "scatter",
    data: { datasets },
    options: { scales, plugins: { legend: { labels: { usePointStyle: true } } } },
  };
}

function sourcesOf(side, title) {
  const files = DATA.source_lists[side.source_list].map(([name, path], i) =>
    element(
      "details",
      { open: i === 0 },
      element("summary", {}, name),
      element("pre", { tabIndex: 0 }, DATA.sources[path]),
    ),
  );
  return element(
    "section",
    {},
    element("h3", {}, `Source of ${title}`),
    ...(files.length ? files : ["None is stored."]),
  );
}
