import { size } from "./format.js";
import { badge, card, onPage, pager, remark, table } from "./parts.js";

export const cluster = {
  title: "Cluster",
  draw({ status: { nodes, partitions, checkpoints }, address }) {
    if (!nodes.length) return card("nodes", "Nodes", remark("This node is not part of a cluster."));
    const tasks = nodes.flatMap((node) => node.tasks.map((task) => ({ task, node }))).sort((a, b) => a.task - b.task);
    const committed = ({ task }) => {
      const last = checkpoints.find((row) => row.task === task);
      return last ? `${last.taken_at}, ${size(last.bytes)}` : "";
    };
    const read = ({ task }) =>
      partitions.filter((row) => row.task === task).map((row) => `${row.source}/${row.partition} ${row.state}`).join(", ");
    return [
      card("nodes", "Nodes", table(nodes, {
        "Node": (row) => row.node,
        "State": (row) => (row.reachable ? badge("good", "up") : badge("bad", "unreachable")),
        "Tasks": (row) => row.tasks.join(" "),
        "Details": (row) => Object.entries(row.details).map((detail) => detail.join(" ")).join(", "),
      })),
      card("tasks", "Tasks", table(onPage(tasks, address.query), {
        "Task": (row) => String(row.task),
        "Node": (row) => row.node.node,
        "Reads": read,
        "Last commit": committed,
      }), pager(tasks.length, address)),
    ];
  },
};
