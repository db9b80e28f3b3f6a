#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/findings.hpp"
#include "messages/inquiry.hpp"

// Inquiries between processes, and one inquiry put to several parts: a node's actors, or a cluster's tasks.
namespace tidegate {

std::string pack(const Inquiry& inquiry);
std::string pack(const Findings& findings);
/// These two throw a Failure on anything that `pack` did not write.
Inquiry unpack_inquiry(std::string_view bytes);
Findings unpack_findings(std::string_view bytes);

/// What to ask each part: any of them may hold the rows that come before the page.
Inquiry for_each_part(Inquiry inquiry);
/// Makes one answer to `inquiry` of what the parts found for `for_each_part(inquiry)`. It fails only if all
/// did; a part that was unavailable leaves a note, and makes it not ready.
Findings merge(const Inquiry& inquiry, std::vector<Findings> parts);

}  // namespace tidegate
