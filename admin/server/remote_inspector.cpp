#include "admin/server/remote_inspector.hpp"

#include <fmt/core.h>

#include "runtime/monitor/admin_merge.hpp"

namespace tidegate::http {

AdminResponse ask_node(NodeClient client, const AdminRequest& request, Duration timeout) {
  client.timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout + request.wait);
  HttpResponse response = request.is_mutating() ? client.change(admin_request_path, pack(request))
                                                : client.post(admin_request_path, pack(request));
  const bool is_understood = response.status != 400 && response.status != 404;
  const std::string body = is_understood ? client.body_of(std::move(response)) : "";
  try {
    return unpack_admin_response(body);
  } catch (const std::exception&) {
    throw Failure(fmt::format("what answers at {} is not a tidegate of this version", client.address.text()));
  }
}

AdminResponse RemoteInspector::ask(const AdminRequest& request, Duration timeout) {
  try {
    return ask_node(client_, request, timeout);
  } catch (const std::exception& error) {
    return AdminResponse::failed(AdminResponse::Fault::unavailable, error.what());
  }
}

}  // namespace tidegate::http
