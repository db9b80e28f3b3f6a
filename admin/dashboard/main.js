// Asks the node every two seconds, and draws the header and the view that the address names.
import { alerts } from "./alerts.js";
import { cluster } from "./cluster.js";
import { counted, moment, span, whom } from "./format.js";
import { pipeline } from "./graph.js";
import { concernsOf } from "./health.js";
import { extended, sampleOf } from "./history.js";
import { keys } from "./keys.js";
import { addressOf, ask, currentAddress, Refusal } from "./node.js";
import { overview } from "./overview.js";
import { badge, el } from "./parts.js";
import { rejects } from "./rejects.js";
import { rules } from "./rules.js";
import { slices } from "./slices.js";
import { sources } from "./sources.js";
import { triggers } from "./triggers.js";
import { waits } from "./waits.js";

const REFRESH_MS = 2000;
const MOST_CONCERNS = 5;
const VIEWS = new Map(Object.entries({ "": overview, triggers, keys, rejects, rules, alerts, slices, sources, waits, pipeline, cluster }));
const viewAt = (address) => VIEWS.get(address.view) || overview;

const state = Vue.observable({
  address: currentAddress(),
  status: null,
  samples: [],
  answeredAt: null,
  fault: null,
  shown: null, // What the view is drawn from. It stands still while text is selected.
});

async function show() {
  const { address, status, samples } = state;
  const { load } = viewAt(address);
  const shown = { address, status, samples };
  try {
    shown.found = load && (await load(address.query, status));
  } catch (error) {
    shown.refusal = error instanceof Refusal ? error.message : `The node does not answer: ${error.message}.`;
  }
  const isHeld = state.shown && state.shown.address === address && !getSelection().isCollapsed;
  if (address === state.address && !isHeld) state.shown = Object.freeze(shown);
}

async function refresh() {
  try {
    const earlier = state.status && !state.fault ? state.samples : (await ask(["outcomes"])).samples.map(sampleOf);
    const status = await ask(["status"]);
    Object.assign(state, { status, samples: extended(earlier, status), answeredAt: Date.now(), fault: null });
    await show();
  } catch (error) {
    state.fault = error.message;
  }
  setTimeout(refresh, REFRESH_MS);
}

function troubles() {
  if (state.fault === null) return state.status ? concernsOf(state.status, state.samples) : [];
  const last = state.answeredAt ? `It last answered at ${moment(state.answeredAt)}, and the figures below are from then` : "It has not answered yet";
  return [{ what: `The node does not answer: ${state.fault}. ${last}`, contact: state.status && state.status.outline.contact }];
}

function header() {
  const { status, fault } = state;
  const all = troubles();
  const verdict = fault !== null ? "no answer" : !status ? "connecting" : all.length ? counted(all.length, "problem") : "well";
  document.title = `${verdict} · tidegate`;
  const item = (one) => el("li", one.link ? el("a", { href: one.link }, one.what) : one.what, ". Page ", el("b", whom(one)), ".");
  return el("header",
    el("div.title",
      el("h1", "tidegate"),
      status && el("span.dim", `${status.health.pipeline || ""} · up ${span(status.health.uptime_ms)}`),
      el("span", { id: "state", role: "status" }, badge(verdict === "well" ? "good" : "bad", verdict))),
    all.length > 0 && el("ul", { id: "concerns" }, all.slice(0, MOST_CONCERNS).map(item),
      all.length > MOST_CONCERNS && el("li", el("a", { href: all.at(-1).link }, `and ${all.length - MOST_CONCERNS} more`))));
}

const tab = ([name, view]) =>
  el("a", { href: addressOf(name), "aria-current": view === viewAt(state.address) && "page" }, view.title);

// A component of its own, so that a change to the header does not draw it again.
const View = {
  props: ["shown"],
  render() {
    const { address, status, refusal } = this.shown;
    return el("main", viewAt(address).draw(this.shown),
      [refusal, ...status.notes].filter(Boolean).map((note) => el("p.note", { role: "alert" }, note)));
  },
};

new Vue({
  el: "#page",
  render: (create) => el("div", header(), el("nav", [...VIEWS].map(tab)),
    state.shown && create(View, { key: state.shown.address.view, class: { outdated: state.fault !== null }, props: { shown: state.shown } })),
});

addEventListener("hashchange", () => {
  state.address = currentAddress();
  if (state.status) show();
});
refresh();
