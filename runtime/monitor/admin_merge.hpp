#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"

// Inquiries between processes, and one inquiry put to several parts: a node's actors, or a cluster's tasks.
namespace tidegate {

std::string pack(const AdminRequest& request);
std::string pack(const AdminResponse& response);
/// These two throw a Failure on anything that `pack` did not write.
AdminRequest unpack_admin_request(std::string_view bytes);
AdminResponse unpack_admin_response(std::string_view bytes);

/// What to ask each part: any of them may hold the rows that come before the page.
AdminRequest request_for_parts(AdminRequest request);
/// Makes one answer to `inquiry` of what the parts found for `for_each_part(inquiry)`. It fails only if all
/// did; a part that was unavailable leaves a note, and makes it not ready.
AdminResponse merge(const AdminRequest& request, std::vector<AdminResponse> parts);

}  // namespace tidegate
