import { moment, span, whom } from "./format.js";
import { subjectOf } from "./health.js";
import { badge, card, onPage, pager, remark, table, titled } from "./parts.js";

export const alerts = {
  title: "Alerts",
  draw({ status, address }) {
    if (!status.alerts.length) {
      return card("alerts", "Alerts", remark(status.outline.has_alerts ? "No alert has opened."
        : "The pipeline has no [alerts] table, so nothing watches whether its features are fresh."));
    }
    const lasted = (alert) => span(Date.parse(alert.closed_at || status.now) - Date.parse(alert.opened_at));
    return card("alerts", titled("Alerts", "the open ones, and then the last that closed"),
      table(onPage(status.alerts, address.query), {
        "About": subjectOf,
        "State": (alert) => (alert.open ? badge("bad", `open for ${lasted(alert)}`) : `closed after ${lasted(alert)}`),
        "Opened": (alert) => moment(Date.parse(alert.opened_at)),
        "Reason": (alert) => alert.reason,
        "Page": whom,
      }), pager(status.alerts.length, address));
  },
};
