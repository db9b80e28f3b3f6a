import { count } from "./format.js";
import { ask } from "./node.js";
import { card, el, remark, table, titled } from "./parts.js";

const group = (total) => (row, index) => card(`cause-${index}`,
  titled(`${row.source}: ${row.cause}`, `${count(row.count)} of the last ${count(total)}`),
  el("p.advice", row.advice),
  table(row.samples, {
    "Record": (sample) => el("code", sample.raw),
    "Reason": (sample) => sample.reason,
    "Read from": (sample) => `partition ${sample.partition}, position ${sample.position}`,
  }));

export const rejects = {
  title: "Rejects",
  load: () => ask(["rejects"]),
  draw: ({ found }) => found && (found.total > 0 ? found.rejects.map(group(found.total))
    : card("rejects", "Rejects", remark("No record has been rejected lately."))),
};
