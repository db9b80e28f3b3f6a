#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"

// Packs admin requests and responses for other processes, and merges the responses of several parts (a node's
// actors, or a cluster's tasks) into one.
namespace tidegate {

std::string pack(const AdminRequest& request);
std::string pack(const AdminResponse& response);
/// These two throw a Failure on anything that `pack` did not write.
AdminRequest unpack_admin_request(std::string_view bytes);
AdminResponse unpack_admin_response(std::string_view bytes);

/// The request to send to each part. It asks for all rows up to the end of the page, since any part may hold
/// those that come before it.
AdminRequest request_for_parts(AdminRequest request);
/// Merges the parts' responses to `request_for_parts(request)` into the response to `request`. The result is
/// a failure only if every part failed. A part that was unavailable adds a note, and makes the result not
/// ready.
AdminResponse merge(const AdminRequest& request, std::vector<AdminResponse> parts);

/// Sorts the rows, and keeps those of the page. `merge` does this too.
void put_in_order(AdminResponse& all, const AdminRequest& request);

}  // namespace tidegate
