// Looks a key up, now or at a past time.
import { count, json } from "./format.js";
import { addressOf, ask } from "./node.js";
import { card, el, field, form, remark, table, titled } from "./parts.js";
import { answerColumns } from "./triggers.js";

function question({ features, sources }, query) {
  const chosen = features.find((row) => row.feature === query.get("feature")) || features[0];
  if (!chosen) return remark("The pipeline has no feature.");
  const { slice } = sources.find((row) => row.source === chosen.source);
  const change = (event) => (location.hash = addressOf("keys", { feature: event.target.value }));
  const options = features.map(({ feature }) => el("option", { value: feature, selected: feature === chosen.feature }, feature));
  return form("keys", "Look up",
    el("label", { key: "feature" }, "Feature", el("select", { name: "feature", on: { change } }, options)),
    [...(slice ? [`${slice} (the slice)`] : []), ...chosen.key]
      .map((name, index) => field(name, "key", query.getAll("key")[index], { required: true })),
    field("At (empty for now)", "at", query.get("at"), { placeholder: "2026-01-01T10:00:05Z" }));
}

const value = (row) => [
  card("value", titled(`${row.feature} of ${row.key}`, `at ${row.at}; the watermark is ${row.watermark || "nowhere yet"}`),
    table([row], answerColumns)),
  card("versions", titled("Its rows", `the newest ${row.versions.length} of ${count(row.version_count)}, later ones too`),
    table(row.versions, {
      "Time": (one) => el("time", one.time),
      "Visible from": (one) => el("time", one.visible_from),
      "Change": (one) => one.op,
      "Values": (one) => el("code", json(one.values)),
      "Read from": (one) => `partition ${one.partition}, position ${one.position}`,
    })),
];

export const keys = {
  title: "Keys",
  load: (query, status) =>
    query.has("key") ? ask(["get", query.get("feature"), ...query.getAll("key")], { at: query.get("at") || status.now }) : null,
  draw: ({ status, address, found }) => [
    card("find", "Look a key up", question(status.outline, address.query)),
    found && found.value && value(found.value),
  ],
};
