import { count, size } from "./format.js";
import { addressOf } from "./node.js";
import { badge, card, el, onPage, pager, table, titled } from "./parts.js";

const isSound = (state) => ["current", "ended", "idle"].includes(state);
const marked = (state, text) => (isSound(state) ? el("span", text) : badge("bad", text));

export function sourceTable({ sources, partitions }) {
  const states = ({ source }) => {
    const all = partitions.filter((row) => row.source === source).map((row) => row.state);
    return [...new Set(all)].map((state) => [marked(state, `${all.filter((one) => one === state).length} ${state}`), " "]);
  };
  return table(sources, {
    "Source": (row) => row.source,
    "Records": (row) => (row.records ? count(row.records) : badge("bad", "none read")),
    "A second": (row) => count(row.per_second),
    "Late": (row) => count(row.late),
    "Rejected": (row) => (row.rejected ? el("a", { href: addressOf("rejects") }, count(row.rejected)) : "0"),
    "Partitions": states,
  });
}

export const sources = {
  title: "Sources",
  draw({ status, address }) {
    const partitions = [...status.partitions].sort((a, b) => isSound(a.state) - isSound(b.state));
    return [
      card("sources", "Sources", sourceTable(status)),
      card("partitions", titled("Partitions", "those in trouble first"), table(onPage(partitions, address.query), {
        "Partition": (row) => `${row.source}/${row.partition}`,
        "State": (row) => marked(row.state, row.state),
        "Watermark": (row) => row.watermark || "nowhere yet",
        "Unread": (row) => (row.unread ? size(row.unread) : ""),
        "Input": (row) => row.name,
      }), pager(partitions.length, address)),
      status.finalized.length > 0 && card("tables", "Tables", table(status.finalized, {
        "Table": (row) => row.table,
        "Final up to": (row) => row.watermark || "nowhere yet",
        "Slowest slice": (row) => row.slowest_slice,
        "Late commits": (row) => count(row.late_commits),
      })),
    ];
  },
};
