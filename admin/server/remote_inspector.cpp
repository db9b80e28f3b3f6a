#include "admin/server/remote_inspector.hpp"

#include <fmt/core.h>

#include "runtime/monitor/inquiries.hpp"

namespace tidegate::http {

Findings ask_node(Client client, const Inquiry& inquiry, Duration patience) {
  client.timeout = std::chrono::ceil<std::chrono::milliseconds>(patience + inquiry.wait);
  Response response = client.post(inquiry_path, pack(inquiry));
  const bool is_understood = response.status != 400 && response.status != 404;
  const std::string body = is_understood ? client.body_of(std::move(response)) : "";
  try {
    return unpack_findings(body);
  } catch (const std::exception&) {
    throw Failure(fmt::format("what answers at {} is not a tidegate of this version", client.address.text()));
  }
}

Findings RemoteInspector::ask(const Inquiry& inquiry, Duration patience) {
  try {
    return ask_node(client_, inquiry, patience);
  } catch (const std::exception& error) {
    return Findings::failed(Findings::Fault::unavailable, error.what());
  }
}

}  // namespace tidegate::http
