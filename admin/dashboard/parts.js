// What the views are made of. Text enters the page only through `el`, and nothing here parses markup.
import { count, visible } from "./format.js";
import { addressOf } from "./node.js";

const create = new Vue().$createElement;
const isAttributes = (first) => first != null && first.constructor === Object;

/** `el("a.dim", { href }, ...children)`. The attributes may be left out. Children that are false are. */
export function el(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const { key, on, ...attrs } = isAttributes(rest[0]) ? rest.shift() : {};
  const children = rest.flat(Infinity).map((child) => (typeof child === "string" ? visible(child) : child));
  return create(tag, { class: classes, key, on, attrs }, children);
}

export const badge = (kind, text) => el(`span.badge.${kind}`, text);
export const remark = (text) => el("p.dim", text);
export const card = (id, title, ...content) => el("section", { id, key: id }, el("h2", title), content);
export const titled = (title, note) => [title, " ", el("small", note)];

/** Pairs of a name and a value; those without a value are left out. */
export const facts = (pairs) =>
  el("dl", Object.entries(pairs).map(([name, value]) => (value ? [el("dt", name), el("dd", value)] : null)));

/** `columns` maps each heading to a function of a row. On a phone, each cell stands beside its heading. */
export function table(rows, columns) {
  const all = Object.entries(columns);
  return el("table",
    el("thead", el("tr", all.map(([heading]) => el("th", { scope: "col" }, heading)))),
    el("tbody", rows.map((row) => el("tr", all.map(([heading, cell]) => el("td", { "data-heading": heading }, cell(row)))))));
}

export const PAGE_ROWS = 50;
export const pageOf = (query) => Math.max(1, Number.parseInt(query.get("page"), 10) || 1);
export const onPage = (rows, query) => rows.slice((pageOf(query) - 1) * PAGE_ROWS, pageOf(query) * PAGE_ROWS);

export function pager(total, { view, query }) {
  const page = pageOf(query);
  if (total <= PAGE_ROWS && page === 1) return null;
  const link = (to, text) => el("a", { key: text, href: addressOf(view, { ...Object.fromEntries(query), page: to }) }, text);
  return el("p.pager",
    page > 1 && link(page - 1, "Previous"),
    el("span", { key: "place" }, `Page ${page} of ${count(Math.max(1, Math.ceil(total / PAGE_ROWS)))}`),
    page * PAGE_ROWS < total && link(page + 1, "Next"));
}

/** Leads to the view with its fields in the address. */
export function form(view, button, ...fields) {
  const submit = (event) => {
    event.preventDefault();
    location.hash = addressOf(view, new FormData(event.target));
  };
  return el("form", { role: "search", on: { submit } }, fields, el("button", button));
}

// The value is only the field's first, so a refresh leaves what is being typed.
export const field = (label, name, value, attributes = {}) =>
  el("label", { key: `${label}/${value}` }, label, el("input", { name, value: value || "", spellcheck: "false", ...attributes }));

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

const Bars = {
  props: ["labels", "series", "description"],
  render() {
    return el("div.chart", el("canvas", { role: "img", "aria-label": visible(this.description) }));
  },
  mounted() {
    const scales = {
      x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 7 } },
      y: { stacked: true, beginAtZero: true, ticks: { maxTicksLimit: 4 } },
    };
    const options = { animation: false, maintainAspectRatio: false, plugins: { legend: { display: false } }, scales };
    this.chart = new Chart(this.$el.firstChild, { type: "bar", options });
    this.$watch(() => [this.labels, this.series], this.draw, { immediate: true });
  },
  beforeDestroy() {
    this.chart.destroy();
  },
  methods: {
    draw() {
      const { x, y } = this.chart.options.scales;
      x.ticks.color = y.ticks.color = colour("dim");
      y.grid.color = colour("line");
      const datasets = this.series.map(({ name, values, kind }) =>
        ({ label: visible(name), data: [...values], backgroundColor: colour(kind), categoryPercentage: 1 }));
      this.chart.data = { labels: [...this.labels], datasets };
      this.chart.update();
    },
  },
};

/** Stacked bars. Each of `series` has a `name`, `values`, and the `kind` of its colour. */
export const bars = (description, labels, series) => create(Bars, { props: { description, labels, series } });

export const legend = (entries) =>
  el("p.legend", entries.map(([kind, text]) => el("span", el(`i.${kind}`), text)));
