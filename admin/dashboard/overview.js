import { clock, count, moment, percent, span, sum } from "./format.js";
import { stretches, WAITS } from "./history.js";
import { bars, card, el, legend, remark, titled } from "./parts.js";
import { sliceRows, sliceTable } from "./slices.js";
import { sourceTable } from "./sources.js";

export const since = ({ now, health, nodes }) =>
  nodes.length ? "since the cluster was made" : `since the start at ${moment(Date.parse(now) - health.uptime_ms)}`;

function totals(status) {
  const { health, triggers, alerts, outline } = status;
  const [decisions, degraded] = ["decisions", "degraded"].map((name) => sum(triggers, (row) => row[name]));
  const open = alerts.filter((alert) => alert.open).length;
  const figures = {
    "decisions": count(decisions),
    "decisions a second": count(sum(triggers, (row) => row.per_second)),
    "degraded": count(degraded) + (degraded ? ` (${percent(degraded, decisions)})` : ""),
    "held": count(health.held),
    "oldest held": health.held ? span(Math.max(...triggers.map((row) => row.oldest_held_ms))) : "none",
    "open alerts": open || outline.has_alerts ? count(open) : "not set up",
  };
  return card("figures", titled("Totals", since(status)),
    el("div.figures", Object.entries(figures).map(([name, value]) => el("div", el("b", value), el("span.dim", name)))));
}

function outcomes(samples) {
  const total = (wait) => samples.at(-1).totals.get(`wait/${wait}`);
  const seen = WAITS.filter(total);
  if (!seen.length) return remark("No need has been answered yet.");
  const { times, rates } = stretches(samples);
  return [
    bars("How waits have ended, over time", times.map(clock), seen.map((wait) => ({ name: wait, kind: wait, values: rates(`wait/${wait}`) }))),
    legend(seen.map((wait) => [wait, `${wait} ${count(total(wait))}`])),
  ];
}

export const overview = {
  title: "Overview",
  draw: ({ status, samples }) => [
    totals(status),
    card("outcomes", titled("How waits end", "answers a second, by UTC"), outcomes(samples)),
    card("sources", "Sources", sourceTable(status)),
    card("slices", titled("The stalest slices", "behind the clock"), sliceTable(sliceRows(status).slice(0, 5))),
  ],
};
