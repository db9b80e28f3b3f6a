#pragma once

#include <string>
#include <string_view>

#include "messages/admin_response.hpp"

namespace tidegate::http {

/// Findings with this note give no counters, since Prometheus would take their low values for a reset.
inline constexpr std::string_view incomplete_counters =
    "the totals leave out tasks that have not answered since this node started";

/// The findings of `status` in Prometheus's text format. Of a node that did not answer, only that it is not
/// ready.
std::string metrics_text(const AdminResponse& response);

}  // namespace tidegate::http
