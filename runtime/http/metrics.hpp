#pragma once

#include <string>

#include "messages/findings.hpp"

namespace tidegate::http {

/// The findings of `status` in Prometheus's text format. Of a node that did not answer, only that it is not
/// ready.
std::string metrics_text(const Findings& found);

}  // namespace tidegate::http
