// The pipeline as a graph: sources, features and triggers, each in a column right of all that it reads.
import { count, size, span, sum, visible } from "./format.js";
import { addressOf } from "./node.js";
import { card, el, titled } from "./parts.js";

const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [190, 62, 40, 14];

function boxesOf({ outline, sources, slices, triggers, needs, memory }) {
  const memoryOf = (kind, name) => {
    const row = memory.find((one) => one.kind === kind && one.name === name);
    return row ? size(row.memory_bytes) + (row.disk_bytes ? `, ${size(row.disk_bytes)} on disk` : "") : "";
  };
  const ofSource = ({ source, from }) => {
    const { per_second: rate, late, rejected, paused } = sources.find((row) => row.source === source);
    const lines = [paused ? "paused" : `${count(rate)} records a second`, `${count(late)} late, ${count(rejected)} rejected`];
    return { kind: "source", name: source, inputs: from ? [`trigger/${from}`] : [], lines, isBad: paused, link: addressOf("sources") };
  };
  const ofFeature = ({ feature, source }) => {
    const own = slices.filter((row) => row.feature === feature);
    const lags = own.filter((row) => row.complete !== "ended").map((row) => row.complete_lag_ms);
    const lag = lags.includes(null) ? "no watermark yet" : lags.length ? `${span(Math.max(...lags))} behind` : "ended";
    const [lines, isBad] = [[lag, memoryOf("feature", feature)], own.some((row) => row.alert_owner)];
    return { kind: "feature", name: feature, inputs: [`source/${source}`], lines, isBad, link: addressOf("keys", { feature }) };
  };
  const ofTrigger = ({ trigger, source }) => {
    const { per_second: rate, held } = triggers.find((row) => row.trigger === trigger);
    const read = needs.filter((need) => need.trigger === trigger).map((need) => `feature/${need.feature}`);
    const lines = [`${count(rate)} decisions a second`, `${count(held)} held, ${memoryOf("trigger", trigger)}`];
    return { kind: "trigger", name: trigger, inputs: [...new Set([`source/${source}`, ...read])], lines, link: addressOf("triggers") };
  };
  const boxes = [...outline.sources.map(ofSource), ...outline.features.map(ofFeature), ...outline.triggers.map(ofTrigger)];
  return new Map(boxes.map((box) => [`${box.kind}/${box.name}`, box]));
}

/** Gives each box an `x` and a `y`. A pipeline has no cycle. */
function layOut(boxes) {
  const inputsOf = (box) => box.inputs.map((name) => boxes.get(name));
  const columns = [];
  const place = (box) => {
    if (box.column === undefined) {
      box.column = Math.max(0, ...inputsOf(box).map((input) => place(input) + 1));
      columns[box.column] = [...(columns[box.column] || []), box];
    }
    return box.column;
  };
  boxes.forEach(place);
  // Fewer edges cross where each box stands about as high as what it reads.
  const level = (box) => sum(inputsOf(box), (input) => input.y / box.inputs.length);
  columns.forEach((column, across) => column.sort((a, b) => level(a) - level(b)).forEach((box, down) =>
    Object.assign(box, { x: 1 + across * (WIDTH + GAP_X), y: GAP_Y + down * (HEIGHT + GAP_Y) })));
  const width = columns.length * (WIDTH + GAP_X) - GAP_X + 2;
  const height = Math.max(...columns.map((column) => column.length)) * (HEIGHT + GAP_Y) + GAP_Y;
  return { width, height, viewBox: `0 0 ${width} ${height}` };
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
  // One that passes a column keeps to the gap above a row.
  const lane = from.y - GAP_Y / 2;
  const bend = (x, y, toY) => `C${x + GAP_X / 2} ${y} ${x + GAP_X / 2} ${toY} ${x + GAP_X} ${toY}`;
  const d = to.column === from.column + 1 ? bend(x1, y1, y2) : `${bend(x1, y1, lane)}H${x2 - GAP_X}${bend(x2 - GAP_X, lane, y2)}`;
  return el("path", { d: `M${x1} ${y1}${d}` });
}

const shortened = (name) => (name.length > 15 ? `${name.slice(0, 9)}…${name.slice(-5)}` : name);

const drawn = ({ kind, name, x, y, lines, isBad, link, inputs }) =>
  el(`a.${isBad ? "bad" : "sound"}`, { href: link, "aria-label": visible(`${kind} ${name}: ${lines.join("; ")}; reads ${inputs.join(", ") || "its input"}`) },
    el("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 6 }),
    el("text.name", { x: x + 10, y: y + 19 }, shortened(name)),
    el("text", { x: x + WIDTH - 10, y: y + 19, "text-anchor": "end" }, kind),
    lines.map((line, index) => el("text", { x: x + 10, y: y + 37 + 16 * index }, line)));

export const pipeline = {
  title: "Pipeline",
  draw({ status }) {
    const boxes = boxesOf(status);
    const all = [...boxes.values()];
    const processes = status.memory.filter((row) => row.kind === "process");
    const [taken, limit] = ["memory_bytes", "limit_bytes"].map((name) => size(sum(processes, (row) => row[name])));
    return card("graph", titled("The pipeline", processes.length ? `takes ${taken} of ${limit}` : ""),
      el("svg", layOut(boxes), all.map((box) => box.inputs.map((name) => edge(boxes.get(name), box))), all.map(drawn)));
  },
};
