// Running totals over time: the node's own samples, and then one for each status that the page gets.
import { sum } from "./format.js";

export const WAITS = ["complete", "ingested", "caught_up", "none", "idle", "lagging", "timeout"];
const KEPT_MS = 30 * 60 * 1000;

/** Totals by names such as `rejected/orders`. A status, or a sample from `/v1/outcomes`. */
export function sampleOf({ now, waits, needs, sources, triggers }) {
  const totals = new Map();
  for (const wait of WAITS) totals.set(`wait/${wait}`, waits ? waits[wait] : sum(needs, (need) => need.waits[wait] || 0));
  for (const row of sources) {
    for (const name of ["records", "late", "rejected"]) totals.set(`${name}/${row.source}`, row[name]);
  }
  for (const row of triggers) {
    for (const name of ["decisions", "degraded"]) totals.set(`${name}/${row.trigger}`, row[name]);
    for (const { rule, fired } of row.rules) totals.set(`rule/${row.trigger}/${rule}`, fired);
  }
  return { at: Date.parse(now), totals };
}

export function extended(samples, status) {
  const newest = sampleOf(status);
  const started = newest.at - status.health.uptime_ms;
  const kept = samples.filter(({ at }) => at > Math.max(newest.at - KEPT_MS, started + 100) && at < newest.at);
  // A cluster's totals are older than its nodes.
  const startsAtZero = !status.nodes.length && started > newest.at - KEPT_MS;
  return Object.freeze([...(startsAtZero ? [{ at: started, totals: new Map() }] : []), ...kept, newest]);
}

const growth = (before, after, name) => Math.max(0, (after.totals.get(name) || 0) - (before.totals.get(name) || 0));

/** How much a total has grown in the last `ms`, or in as much of them as is known. */
export function recently(samples, name, ms) {
  const newest = samples.at(-1);
  return growth(samples.findLast(({ at }) => at <= newest.at - ms) || samples[0], newest, name);
}

/** The starts of 60 equal stretches of time, and a function that gives a total's growth a second in each. */
export function stretches(samples) {
  const start = samples[0].at;
  const width = Math.max(1, (samples.at(-1).at - start) / 60);
  const times = Array.from({ length: 60 }, (_, index) => start + index * width);
  const rates = (name) => {
    const all = times.map(() => 0);
    samples.slice(1).forEach((after, index) => {
      const before = samples[index];
      const perSecond = (1000 * growth(before, after, name)) / (after.at - before.at);
      for (let place = Math.floor((before.at - start) / width); times[place] < after.at; place++)
        all[place] += (perSecond * (Math.min(after.at, times[place] + width) - Math.max(before.at, times[place]))) / width;
    });
    return all;
  };
  return { times, rates };
}
