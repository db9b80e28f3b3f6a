// Says whether the pipeline is well. Each concern has what is wrong, whom to page, and where to look.
import { count, counted, percent, span } from "./format.js";
import { recently } from "./history.js";
import { addressOf } from "./node.js";

const RECENT_MS = 5 * 60 * 1000;
const DOUBTFUL = ["stale", "expired", "unavailable"];

export const subjectOf = (alert) =>
  (alert.feature || alert.source || alert.alert) + (alert.slice === null ? "" : ` / ${alert.slice}`);

/** The slices that triggers ask for and that their feature's source has never had. */
export function unfedSlices({ needs, slices, outline }) {
  const known = new Set(slices.map((row) => JSON.stringify([row.feature, row.slice])));
  const unfed = [];
  for (const { feature, awaited_slices: awaited } of needs) {
    const { source } = outline.features.find((row) => row.feature === feature);
    for (const slice of awaited) {
      const name = JSON.stringify([feature, slice]);
      if (slice !== null && !known.has(name)) unfed.push({ feature, source, slice });
      known.add(name);
    }
  }
  return unfed;
}

/** A source that is made from a trigger has the owner of that trigger's source. */
function ownerOf(status, source) {
  const { from, contact } = status.outline.sources.find((row) => row.source === source);
  if (!from) return { owner: "source", source, contact };
  return ownerOf(status, status.outline.triggers.find((row) => row.trigger === from).source);
}

function* ofProcess(status) {
  const { health, nodes, finalized } = status;
  const own = { owner: "tidegate", contact: status.outline.contact, link: addressOf("sources") };
  if (!health.ready) yield { ...own, what: `Not ready: ${health.why_not}` };
  if (health.at_held_limit) yield { ...own, what: "Reading is slowed down: as many triggers are held as may be" };
  if (health.sink_is_behind) yield { ...own, what: "Reading is slowed down: the outputs do not keep up" };
  for (const { node } of nodes.filter((row) => !row.reachable))
    yield { ...own, what: `The node ${node} does not answer`, link: addressOf("cluster") };
  for (const { table, fault } of finalized.filter((row) => row.fault))
    yield { ...own, what: `The table ${table} cannot be committed: ${fault}` };
  for (const { source } of status.sources.filter((row) => row.paused)) yield { ...own, what: `${source} is paused` };
}

function* ofSources(status, grown) {
  for (const { source } of status.sources) {
    const [records, late, rejected] = ["records", "late", "rejected"].map((name) => grown(`${name}/${source}`));
    const owner = { ...ownerOf(status, source), link: addressOf("sources") };
    if (rejected > 0.01 * (records + rejected)) {
      const what = `${percent(rejected, records + rejected)} of the recent records of ${source} are rejected`;
      yield { ...owner, what, link: addressOf("rejects") };
    }
    if (late > 0.01 * records && owner.source === source)
      yield { ...owner, what: `${percent(late, records)} of the recent records of ${source} are late` };
    const lost = status.partitions.filter((row) => row.source === source && row.state === "unreachable");
    if (lost.length) yield { ...owner, what: `${counted(lost.length, "partition")} of ${source} cannot be reached` };
  }
}

/** The owner of the source of a trigger's need that is worst by `measure`; else whoever runs tidegate. */
function blame(status, trigger, measure) {
  const [worst] = status.needs.filter((need) => need.trigger === trigger && measure(need) > 0)
    .sort((one, other) => measure(other) - measure(one));
  if (!worst) return { owner: "tidegate", contact: status.outline.contact };
  return ownerOf(status, status.outline.features.find((row) => row.feature === worst.feature).source);
}

function* ofTriggers(status, grown) {
  const missed = ({ waits, statuses }) =>
    DOUBTFUL.reduce((total, name) => total + (statuses[name] || 0), waits.timeout + waits.lagging);
  for (const { trigger, held, oldest_held_ms: oldest, timeout_ms: timeout } of status.triggers) {
    const [decisions, degraded] = ["decisions", "degraded"].map((name) => grown(`${name}/${trigger}`));
    if (degraded > 0.05 * decisions) {
      const what = `${percent(degraded, decisions)} of the recent decisions of ${trigger} are degraded`;
      yield { ...blame(status, trigger, missed), what, link: addressOf("waits") };
    }
    if (held && oldest > (timeout === null ? 3600e3 : Math.max(2 * timeout, 60e3))) {
      const what = `${trigger} holds ${count(held)}, the oldest for ${span(oldest)}`;
      yield { ...blame(status, trigger, (need) => need.open), what, link: addressOf("triggers") };
    }
  }
}

export function concernsOf(status, samples) {
  const grown = (name) => recently(samples, name, RECENT_MS);
  const alerts = status.alerts.filter((alert) => alert.open)
    .map((alert) => ({ ...alert, what: `${subjectOf(alert)}: ${alert.reason}`, link: addressOf("alerts") }));
  return [...ofProcess(status), ...ofSources(status, grown), ...ofTriggers(status, grown), ...alerts];
}
