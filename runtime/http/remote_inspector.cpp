#include "runtime/http/remote_inspector.hpp"

#include <fmt/core.h>

#include "messages/inquiries.hpp"

namespace tidegate::http {

Findings RemoteInspector::ask(const Inquiry& inquiry, Duration patience) {
  Client client = client_;
  client.timeout = std::chrono::ceil<std::chrono::milliseconds>(patience + inquiry.wait);
  std::string body;
  try {
    Response response = client.post(inquiry_path, {}, pack(inquiry));
    if (response.status != 400 && response.status != 404) body = client.body_of(std::move(response));
  } catch (const std::exception& error) {
    return Findings::failed(Findings::Fault::unavailable, error.what());
  }
  try {
    return unpack_findings(body);
  } catch (const std::exception&) {
    return Findings::failed(
        Findings::Fault::unavailable,
        fmt::format("what answers at {} is not a tidegate of this version", client.address.text()));
  }
}

}  // namespace tidegate::http
