import { clock, count, percent } from "./format.js";
import { stretches } from "./history.js";
import { since } from "./overview.js";
import { badge, bars, card, el, remark, titled } from "./parts.js";

export const rules = {
  title: "Rules",
  draw({ status, samples }) {
    const { times, rates } = stretches(samples);
    const ofTrigger = ({ trigger, rules: written }) => {
      const { decisions, rules: counts } = status.triggers.find((row) => row.trigger === trigger);
      const ofRule = ({ rule, when, then, shadow }, index) => el("div.rule", { key: rule },
        el("h3", rule, " ", badge("plain", shadow ? "shadow" : then), " ",
          el("small", `true for ${count(counts[index].fired)} (${percent(counts[index].fired, decisions)})`)),
        el("code", when.replace(/\s+/g, " ")),
        bars(`The hits of ${rule}, over time`, times.map(clock),
          [{ name: rule, kind: shadow ? "none" : "complete", values: rates(`rule/${trigger}/${rule}`) }]));
      return card(`rules-${trigger}`, titled(trigger, `hits a second, by UTC; totals ${since(status)}`), el("div.columns", written.map(ofRule)));
    };
    const withRules = status.outline.triggers.filter((row) => row.rules.length);
    return withRules.length ? withRules.map(ofTrigger) : card("rules", "Rules", remark("No trigger has a rule."));
  },
};
