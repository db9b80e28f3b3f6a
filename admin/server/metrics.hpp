#pragma once

#include <string>
#include <string_view>

#include "messages/admin_response.hpp"

namespace tidegate::http {

/// A response with this note is exported without its counters, since Prometheus would take their low values
/// for a reset.
inline constexpr std::string_view incomplete_counters =
    "the totals leave out tasks that have not answered since this node started";

/// Formats the response to `status` in Prometheus's text format. For a failed response it says only that the
/// node is not ready.
std::string metrics_text(const AdminResponse& response);

}  // namespace tidegate::http
