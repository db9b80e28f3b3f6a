import { count, span } from "./format.js";
import { since } from "./overview.js";
import { bars, card, el, legend, remark, titled } from "./parts.js";

const SOUND = ["found", "missing"];

// A bucket says how long, and not how a wait ended, so only those that reach past the timeout have a colour.
function histogram({ buckets, bucket_bounds_ms: bounds, timeout_ms: timeout, waits, need }) {
  const labels = [...bounds.map((bound) => `≤ ${span(bound)}`), "more"];
  const mayBeTimeout = (index) => waits.timeout > 0 && !(bounds[index] <= timeout);
  const part = (isPast) => buckets.map((total, index) => (mayBeTimeout(index) === isPast ? total : 0));
  return bars(`How long ${need} has waited`, labels, [
    { name: "within the timeout", kind: "none", values: part(false) },
    { name: "about the timeout or longer", kind: "timeout", values: part(true) },
  ]);
}

const counts = (totals, kindOf) =>
  legend(Object.entries(totals).filter(([, total]) => total).map(([name, total]) => [kindOf(name), `${name} ${count(total)}`]));

export const waits = {
  title: "Waits",
  draw: ({ status }) => card("waits", titled("How long each need has waited", since(status)),
    status.needs.length === 0 && remark("No trigger has a need."),
    el("div.columns", status.needs.map((need) => el("div", { key: `${need.trigger}/${need.need}` },
      el("h3", titled(`${need.trigger} / ${need.need}`,
        `${count(need.open)} waiting, ${need.timeout_ms === null ? "no timeout" : `timeout ${span(need.timeout_ms)}`}`)),
      histogram(need),
      counts(need.waits, (wait) => wait),
      counts(need.statuses, (name) => (SOUND.includes(name) ? "none" : "timeout")))))),
};
