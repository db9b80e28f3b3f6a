// Users' text enters the page only as text nodes: nothing here parses markup.
"use strict";

const REFRESH_MS = 2000;
const HISTORY_MS = 30 * 60 * 1000;
const MOST_ROWS = 50;
const WAITS = ["complete", "ingested", "caught_up", "none", "idle", "lagging", "timeout"];
const WIDTH = 540;

function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const chart = (height, label, parts) =>
  svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": label }, ...parts);
const caption = (x, y, anchor, text, style = "") => svg("text", { x, y, "text-anchor": anchor, class: style }, text);
const badge = (good, text) => html("span", good ? "badge good" : "badge bad", text);
const remark = (text) => html("p", "dim", text);
const sum = (rows, part) => rows.reduce((total, row) => total + part(row), 0);
const count = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 100 ? 1 : 0 });
const clock = (ms) => new Date(ms).toISOString().slice(11, 19);
const subject = (alert) => (alert.feature ?? alert.source) + (alert.slice === null ? "" : ` / ${alert.slice}`);
const more = (rows) => (rows.length > MOST_ROWS ? [remark(`and ${count(rows.length - MOST_ROWS)} more`)] : []);

function span(ms) {
  if (ms < 1000) return `${Math.max(0, ms)}ms`;
  if (ms < 60e3) return `${Number((ms / 1000).toPrecision(3))}s`;
  const [large, small, size, parts] =
    ms < 3600e3 ? ["m", "s", 1000, 60] : ms < 86400e3 ? ["h", "m", 60e3, 60] : ["d", "h", 3600e3, 24];
  const units = Math.floor(ms / size);
  return `${Math.floor(units / parts)}${large}${units % parts ? (units % parts) + small : ""}`;
}

function table(heading, rows) {
  const line = (tag, cells) => html("tr", "", ...cells.map((cell) => html(tag, "", cell)));
  return html("table", "", line("th", heading), ...rows.map((cells) => line("td", cells)));
}

// An unchanged part is left alone, so that text in it can be selected.
function show(id, ...children) {
  const old = document.getElementById(id);
  const fresh = old.cloneNode(false);
  fresh.append(...children);
  if (!fresh.isEqualNode(old)) old.replaceWith(fresh);
}

function showFigures({ health, triggers, alerts }) {
  const decisions = sum(triggers, (row) => row.decisions);
  const degraded = sum(triggers, (row) => row.degraded);
  const figures = {
    "decisions": count(decisions),
    "decisions a second": count(sum(triggers, (row) => row.per_second)),
    "degraded": count(degraded) + (degraded ? ` (${count((100 * degraded) / decisions)}%)` : ""),
    "held": count(health.held),
    "oldest held": health.held ? span(Math.max(...triggers.map((row) => row.oldest_held_ms))) : "none",
    "open alerts": count(alerts.filter((alert) => alert.open).length),
  };
  show("figures", ...Object.entries(figures).map(([name, value]) =>
    html("div", "", html("b", "", value), html("span", "dim", name))));
}

function showAlerts({ alerts, now }) {
  const open = alerts.filter((alert) => alert.open);
  if (!open.length) return show("alerts", remark("None."));
  show("alerts", ...open.slice(0, MOST_ROWS).map((alert) => html("div", "alert",
    html("p", "", html("b", "", subject(alert)), " · owner: ", html("b", "", alert.owner),
      alert.contact ? ` (${alert.contact})` : "",
      html("small", "", `open for ${span(Date.parse(now) - Date.parse(alert.opened_at))}`)),
    html("p", "", alert.reason ?? ""))), ...more(open));
}

function showSlices({ slices }) {
  if (!slices.length) return show("slices", remark("No slice has been seen yet."));
  const lag = (row) => row.complete_lag_ms ?? (row.complete === null ? Number.MAX_VALUE : 0);
  const longest = Math.max(1000, ...slices.map((row) => row.complete_lag_ms ?? 0));
  const sorted = slices.toSorted((a, b) => Boolean(b.alert_owner) - Boolean(a.alert_owner) || lag(b) - lag(a));
  const progress = (row, kind) =>
    row[kind] === "ended" ? "ended" : row[`${kind}_lag_ms`] === null ? "nothing yet" : span(row[`${kind}_lag_ms`]);
  const meter = (row) => {
    const fill = html("i", row.alert_owner ? "timeout" : "complete");
    fill.style.width = `${Math.min(100, (100 * lag(row)) / (row.max_lag_ms || longest))}%`;
    return html("span", "meter", fill);
  };
  show("slices", table(["Feature", "Slice", "Seen", "Complete", "Published", "", "Allowed", "Alert"],
    sorted.slice(0, MOST_ROWS).map((row) => [
      row.feature, row.slice ?? "all", progress(row, "seen"), progress(row, "complete"), progress(row, "published"),
      meter(row), row.max_lag_ms === null ? "" : span(row.max_lag_ms),
      row.alert_owner ? badge(false, row.alert_owner) : "",
    ])), ...more(sorted));
}

function histogram({ buckets, bucket_bounds_ms: bounds, timeout_ms: timeout, need }, floor) {
  const top = 28;
  const limit = timeout === null ? -1 : bounds.findIndex((bound) => bound >= timeout);
  const shown = Math.min(bounds.length + 1, Math.max(8, limit + 2, buckets.findLastIndex(Boolean) + 1));
  const step = (WIDTH - 16) / shown;
  const tallest = Math.max(1, ...buckets);
  const parts = [svg("line", { x1: 0, x2: WIDTH, y1: floor, y2: floor })];
  for (let index = 0; index < shown; index++) {
    const hasRoom = shown <= 12 || index % 2 === 0;
    if (hasRoom && index < bounds.length) parts.push(caption((index + 1) * step, floor + 14, "middle", span(bounds[index])));
    if (!buckets[index]) continue;
    const height = Math.max(2, ((floor - top) * buckets[index]) / tallest);
    const style = timeout !== null && bounds[index - 1] >= timeout ? "timeout" : "complete";
    const label = buckets[index].toLocaleString("en", { notation: "compact" });
    parts.push(svg("rect", { x: index * step + 2, y: floor - height, width: step - 4, height, class: style }),
      caption((index + 0.5) * step, floor - height - 3, "middle", label));
  }
  if (limit >= 0) {
    const below = bounds[limit - 1] ?? 0;
    const x = (limit + (timeout - below) / (bounds[limit] - below)) * step;
    const [side, anchor] = x > WIDTH / 2 ? [-4, "end"] : [4, "start"];
    parts.push(svg("line", { x1: x, x2: x, y1: 2, y2: floor, class: "limit" }),
      caption(x + side, 11, anchor, `timeout ${span(timeout)}`, "limit"));
  }
  return chart(floor + 20, `How long ${need} has waited`, parts);
}

function showWaits({ needs }) {
  if (!needs.length) return show("waits", remark("No trigger has a need."));
  show("waits", ...needs.flatMap((need) => [
    html("h3", "", `${need.trigger} / ${need.need}`, html("small", "", `${count(need.open)} waiting, ` +
      (need.timeout_ms === null ? "no timeout" : `${count(need.waits.timeout ?? 0)} timed out at ${span(need.timeout_ms)}`))),
    histogram(need, needs.length === 1 ? 184 : 84),
  ]));
}

// The node's own samples, and then this page's: running totals of how waits have ended.
let samples = [];

function addSample({ needs, now, health }) {
  const at = Date.parse(now);
  const started = { at: at - health.uptime_ms, waits: {} };
  const waits = Object.fromEntries(WAITS.map((wait) => [wait, sum(needs, (need) => need.waits[wait] ?? 0)]));
  samples = samples.filter((sample) => sample.at > Math.max(at - HISTORY_MS, started.at + 100) && sample.at < at);
  samples.push({ at, waits });
  return health.uptime_ms < HISTORY_MS ? [started, ...samples] : samples;
}

// Answers a second in each of `columns` equal stretches of time.
function ratesOf(totals, columns, width) {
  const start = totals[0].at;
  const rates = Array.from({ length: columns }, () => Object.fromEntries(WAITS.map((wait) => [wait, 0])));
  totals.slice(1).forEach((after, index) => {
    const before = totals[index];
    rates.forEach((rate, column) => {
      const shared = Math.min(after.at, start + (column + 1) * width) - Math.max(before.at, start + column * width);
      if (shared <= 0) return;
      for (const wait of WAITS) {
        const added = Math.max(0, after.waits[wait] - (before.waits[wait] ?? 0));
        rate[wait] += ((added * shared) / (after.at - before.at)) * (1000 / width);
      }
    });
  });
  return rates;
}

function showOutcomes(status) {
  const [left, top, floor, columns] = [44, 10, 180, 60];
  const totals = addSample(status);
  const [start, end] = [totals[0].at, totals.at(-1).at];
  const seen = WAITS.filter((wait) => totals.at(-1).waits[wait] > 0);
  if (!seen.length) return show("outcomes", remark("No need has been answered yet."));
  const rates = ratesOf(totals, columns, (end - start) / columns);
  const peak = Math.max(0.2, ...rates.map((rate) => sum(WAITS, (wait) => rate[wait])));
  const unit = 10 ** Math.floor(Math.log10(peak));
  const scale = [1, 2, 4, 6, 8, 10].find((factor) => factor * unit >= peak) * unit;
  const step = (WIDTH - left) / columns;
  const parts = [0, 0.5, 1].flatMap((share) => {
    const y = floor - share * (floor - top);
    return [
      svg("line", { x1: left, x2: WIDTH, y1: y, y2: y }),
      caption(left - 6, y + 4, "end", (share * scale).toLocaleString("en", { notation: "compact" })),
    ];
  });
  rates.forEach((rate, column) => {
    let y = floor;
    for (const wait of seen.filter((name) => rate[name] > 0)) {
      const height = Math.max(1, ((floor - top) * rate[wait]) / scale);
      y -= height;
      parts.push(svg("rect", { x: left + column * step, y, width: step - 1, height, class: wait }));
    }
  });
  parts.push(caption(left, floor + 15, "start", clock(start)), caption(WIDTH, floor + 15, "end", `${clock(end)} UTC`));
  show("outcomes", chart(floor + 22, "How waits have ended, over time", parts),
    html("p", "legend", ...seen.map((wait) =>
      html("span", "", html("i", wait), `${wait} ${count(totals.at(-1).waits[wait])}`))));
}

function showSources({ sources, partitions }) {
  const states = ({ source }) => {
    const all = partitions.filter((row) => row.source === source).map((row) => row.state);
    return [...new Set(all)].map((state) => `${all.filter((one) => one === state).length} ${state}`).join(", ");
  };
  show("sources", table(["Source", "Records", "A second", "Late", "Rejected", "Partitions"], sources.map((row) => [
    row.source, row.records ? count(row.records) : badge(false, "none read"), count(row.per_second), count(row.late),
    count(row.rejected), row.paused ? badge(false, "paused") : states(row),
  ])));
}

function showNodes({ nodes }) {
  document.getElementById("nodes").parentElement.hidden = !nodes.length;
  show("nodes", table(["Node", "State", "Tasks", ""], nodes.map((row) => [
    row.node, badge(row.reachable, row.reachable ? "up" : "unreachable"), row.tasks.join(" "),
    Object.entries(row.details).map((detail) => detail.join(" ")).join(", "),
  ])));
}

function showState(state, notices) {
  document.getElementById("state").className = state === "ready" ? "badge good" : "badge bad";
  show("state", state);
  document.getElementById("notice").hidden = !notices.length;
  show("notice", notices.join(" · "));
  document.querySelector("main").classList.toggle("outdated", state === "no answer");
}

async function ask(path) {
  // A browser refuses to fetch from an address with a password in it, which the page's own may have.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(10000) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

function showStatus(status) {
  const { health } = status;
  show("pipeline", `${health.pipeline ?? ""} · up ${span(health.uptime_ms)}`);
  for (const part of [showFigures, showAlerts, showSlices, showWaits, showOutcomes, showSources, showNodes]) part(status);
  showState(health.ready ? "ready" : "not ready", [
    health.why_not,
    health.at_held_limit && "Reading is slowed down: as many triggers are held as may be.",
    health.sink_is_behind && "Reading is slowed down: the outputs do not keep up.",
    ...status.notes,
  ].filter(Boolean));
}

async function refresh(hasHistory) {
  try {
    if (!hasHistory) samples = (await ask("v1/outcomes")).samples.map(({ now, waits }) => ({ at: Date.parse(now), waits }));
    showStatus(await ask("v1/status"));
    setTimeout(refresh, REFRESH_MS, true);
  } catch (error) {
    showState("no answer", [`The node does not answer (${error.message}), so the figures below are old.`]);
    setTimeout(refresh, REFRESH_MS, false);
  }
}

const first = JSON.parse(document.getElementById("first").textContent);
if (first.health) showStatus(first);
refresh(false);
