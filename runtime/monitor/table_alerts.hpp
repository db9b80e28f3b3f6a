#pragma once

#include "plan/topology.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/monitor/alert_log.hpp"

namespace tidegate {

/// Applies the alert rules on the `[finalize]` tables that run here. While a table lags, each slice that
/// holds it back has an alert. If none does, the table has one itself. A watermark at minus infinity ages
/// from `started`.
void check_table_alerts(const Topology& topology, const Finalizer& finalizer, EventTime started,
                        EventTime now, AlertLog& log);

}  // namespace tidegate
