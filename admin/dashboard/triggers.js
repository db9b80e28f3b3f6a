// Finds a trigger by its id, and says why it waits or how it was decided.
import { count, json, span, whom } from "./format.js";
import { addressOf, ask } from "./node.js";
import { badge, card, el, facts, field, form, pageOf, pager, remark, table, titled } from "./parts.js";

const linkTo = (id) => el("a", { href: addressOf("triggers", { id }) }, id);
const waitOf = (wait) => badge(["timeout", "lagging"].includes(wait) ? "bad" : "plain", wait);

/** The columns that say what an answer rests on. */
export const answerColumns = {
  "Values": ({ answer }) => el("code", json(answer.values)),
  "Status": ({ answer }) => [
    badge(["found", "missing"].includes(answer.status) ? "plain" : "bad", answer.status),
    answer.partial && badge("bad", "partial"),
  ],
  "Wait": ({ answer }) => waitOf(answer.wait),
  "Newest row": ({ answer }) => el("time", answer.as_of || "none"),
};

function answers(rows) {
  // A need with a list of keys has an answer for each.
  const single = rows.flatMap(({ need, answer }) => [answer].flat().map((one) => ({ need, answer: one })));
  return single.length > 0 && [el("h3", "Answers"), el("div.answers", table(single, { "Need": (row) => row.need, ...answerColumns }))];
}

function rules(rows, isHeld) {
  const result = (rule) => {
    if (rule.result === true) return badge(rule.shadow ? "plain" : "good", rule.shadow ? "true, as a shadow" : `true: ${rule.then}`);
    return rule.result === false ? "false" : isHeld ? "not known" : "null";
  };
  const read = ({ name, value }) => el("div", el("code", value === null && isHeld ? `${name} is not known` : `${name} = ${json(value)}`));
  return rows.length > 0 && [el("h3", "Rules"), el("div.rules", table(rows, {
    "Rule": (rule) => rule.rule,
    "When": (rule) => el("code", rule.when.replace(/\s+/g, " ")),
    "Result": result,
    "Reads": (rule) => rule.reads.map(read),
  }))];
}

function causes(needs) {
  const groups = new Map();
  for (const need of needs) {
    const cause = json([need.waits_for, need.reason, need.source, need.slice, need.short_by_ms]);
    groups.set(cause, [...(groups.get(cause) || []), need]);
  }
  return [...groups.values()].map(([need, ...others]) => el("div.cause",
    el("h3", `${[need, ...others].map((one) => one.need).join(", ")}: waiting for the ${need.waits_for}`),
    facts({
      "Cause": need.reason,
      "Reads": [need, ...others].map((one) => el("div", `${one.feature} of ${one.key} at ${one.read_time}`)),
      "Slice": need.slice,
      "Watermark": (need.watermark || "nowhere yet") + (need.short_by_ms ? `, ${span(need.short_by_ms)} short` : ""),
      "Held by": need.partition !== null && `${need.source}, partition ${need.partition} ${need.partition_name || ""}`,
      "Page": need.owner && whom(need),
    })));
}

const outlook = ({ timeout_ms: timeout, time_left_ms: left }) =>
  timeout === null ? "no timeout" : left === null ? "its timeout starts once the backlog is read" : `times out in ${span(left)}`;

const held = (row, index) => card(`held-${index}`,
  titled(`${row.id} is held`, `by ${row.trigger}, for ${span(row.waited_ms)}; ${outlook(row)}`),
  facts({ "Key": row.key, "Time": row.time, "Read from": `partition ${row.partition}, position ${row.position}` }),
  causes(row.needs.filter((need) => !need.answer)),
  answers(row.needs.filter((need) => need.answer)),
  rules(row.rules, true));

const decided = ({ decision, ...row }, index) => card(`decided-${index}`,
  titled(`${row.id} was decided`, `by ${row.trigger}, after ${span(row.waited_ms)}`),
  facts({
    "Verdict": row.verdict && el("b", row.verdict),
    "Degraded": decision.degraded && badge("bad", "yes"),
    "Released": row.reason,
    "Time": decision.time,
    "Event": el("code", json(decision.event)),
    "Derived": decision.derived && el("code", json(decision.derived)),
  }),
  answers(Object.entries(decision.features || {}).map(([need, answer]) => ({ need, answer }))),
  rules(row.rules, false));

const pending = (page, address) => card("pending", titled("Held triggers", `${count(page.total)}, oldest first`),
  page.held.length === 0 ? remark("None.") : table(page.held, {
    "Id": (row) => linkTo(row.id),
    "Trigger": (row) => row.trigger,
    "Key": (row) => row.key,
    "Waited": (row) => span(row.waited_ms),
    "Waits for": (row) => row.needs.filter((need) => !need.answer).map((need) => need.need).join(", "),
  }), pager(page.total, address));

export const triggers = {
  title: "Triggers",
  load: (query) => (query.get("id") ? ask(["why", query.get("id")]) : ask(["pending"], { page: pageOf(query) })),
  draw: ({ address, found }) => [
    card("find", "Find a trigger", form("triggers", "Find", field("Its id", "id", address.query.get("id")))),
    found && (found.decided ? [found.held.map(held), found.decided.map(decided)] : pending(found, address)),
  ],
};
