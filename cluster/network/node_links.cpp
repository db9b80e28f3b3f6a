#include "cluster/network/node_links.hpp"

#include <fmt/core.h>

#include "cluster/metadata/definition.hpp"

namespace tidegate::cluster {
namespace {

http::Address address_in(const std::string& announced) {
  return http::parse_address(announced, "a node's address");
}

/// Tries three times, since a handshake also fails now and then when two nodes connect to each other at once.
bool fails_handshakes(const Endpoint& endpoint, const http::Address& address) {
  int failures = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      endpoint.connect(address);
      return false;
    } catch (const HandshakeFailure&) {
      ++failures;
    } catch (const Failure&) {
      continue;
    }
  }
  return failures > 1;
}

}  // namespace

NodeLinks::NodeLinks(const LinkOptions& options, const std::string& cluster_id, MessageHandler receive,
                     RequestHandler answer)
    : endpoint_(options.bind, options.tls, fmt::format("tidegate/{}/{}", wire_format, cluster_id),
                {[receive = std::move(receive)](std::string_view batch) { NodeLink::unpack(batch, receive); },
                 std::move(answer)}),
      address_(http::Address{options.advertise.host,
                             options.advertise.port == 0 ? endpoint_.port() : options.advertise.port}
                   .text()),
      authority_hash_(options.tls.authority_hash()) {}

NodeLinks::~NodeLinks() {
  for (const auto& [address, link] : by_address_) link->close();
}

void NodeLinks::check_peers(const NodeRegistry& registry) const {
  for (const NodeAnnouncement& node : registry.all()) {
    if (node.link_address == address_) continue;
    const http::Address address = address_in(node.link_address);
    if (node.wire_format != wire_format && fails_handshakes(endpoint_, address)) {
      throw UsageError(fmt::format(
          "the node {} at {} runs a version with wire format {}, and this one has {}. Stop all nodes of the "
          "cluster, and then start them with the later version: they go on from where they were.",
          node.name, node.link_address, node.wire_format, wire_format));
    }
    if (node.authority_hash == authority_hash_ || node.tasks.empty()) continue;
    const bool needs_tls = authority_hash_.empty() && !http::is_loopback(address.host);
    if (!needs_tls && !fails_handshakes(endpoint_, address)) continue;
    throw UsageError(fmt::format(
        "this node cannot link with the node {} at {}: {}", node.name, node.link_address,
        authority_hash_.empty() ? "that one uses mutual TLS, so give --tls-ca, --tls-cert and --tls-key"
        : node.authority_hash.empty()
            ? "that one does not use TLS"
            : "their --tls-ca differ, and one does not trust the other's certificate"));
  }
}

void NodeLinks::update(const NodeRegistry& registry) {
  std::erase_if(closing_, [](const auto& link) { return link->is_closed(); });
  const std::scoped_lock lock(mutex_);
  auto before = std::exchange(by_address_, {});
  by_task_.clear();
  for (const NodeAnnouncement& node : registry.all()) {
    if (node.tasks.empty() || node.link_address == address_) continue;
    by_address_.insert(before.extract(node.link_address));
    std::shared_ptr<NodeLink>& link = by_address_[node.link_address];
    if (!link) link = std::make_shared<NodeLink>(endpoint_, address_in(node.link_address));
    for (const std::uint64_t task : node.tasks) by_task_[task] = link;
  }
  for (auto& [address, link] : before) {
    link->close();
    closing_.push_back(std::move(link));
  }
}

bool NodeLinks::send(std::size_t task, std::string_view message) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_task_.find(task);
  if (found == by_task_.end()) return false;
  found->second->send(task, message);
  return true;
}

std::optional<std::string> NodeLinks::request(const std::string& address, std::string request_bytes,
                                              Duration timeout) const {
  std::unique_lock lock(mutex_);
  const auto found = by_address_.find(address);
  const std::shared_ptr<NodeLink> link = found == by_address_.end() ? nullptr : found->second;
  lock.unlock();
  if (link) return link->request(std::move(request_bytes), timeout);
  try {
    return endpoint_.connect(address_in(address))->request(std::move(request_bytes), timeout);
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace tidegate::cluster
