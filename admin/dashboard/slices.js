import { span } from "./format.js";
import { unfedSlices } from "./health.js";
import { badge, card, onPage, pager, remark, table, titled } from "./parts.js";

/** Those without a feed come first, then those with an alert, and then the stalest. */
export function sliceRows(status) {
  const lag = (row) => (row.complete === null ? Number.MAX_VALUE : row.complete_lag_ms || 0);
  const known = [...status.slices].sort((a, b) => Boolean(b.alert_owner) - Boolean(a.alert_owner) || lag(b) - lag(a));
  return [...unfedSlices(status).map((row) => ({ ...row, isUnfed: true })), ...known];
}

export function sliceTable(rows) {
  if (!rows.length) return remark("The pipeline has no feature.");
  const progress = (kind) => (row) => {
    if (row[kind] === "ended") return "ended";
    return row[kind] ? span(row[`${kind}_lag_ms`]) : "nothing yet";
  };
  return table(rows, {
    "Feature": (row) => row.feature,
    "Slice": (row) => row.slice || "all",
    "Seen": progress("seen"),
    "Complete": progress("complete"),
    "Published": progress("published"),
    "Allowed": (row) => (row.max_lag_ms ? span(row.max_lag_ms) : ""),
    "Alert": (row) => (row.isUnfed ? badge("bad", "triggers, but no feed") : row.alert_owner && badge("bad", row.alert_owner)),
  });
}

export const slices = {
  title: "Slices",
  draw({ status, address }) {
    const rows = sliceRows(status);
    return card("slices", titled("Slices", "behind the clock, stalest first"),
      sliceTable(onPage(rows, address.query)), pager(rows.length, address));
  },
};
