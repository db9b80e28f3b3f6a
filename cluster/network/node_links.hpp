#pragma once

#include <map>
#include <vector>

#include "cluster/metadata/node_registry.hpp"
#include "cluster/network/link_options.hpp"
#include "cluster/network/node_link.hpp"

namespace tidegate::cluster {

/// A node's endpoint, and its links to the nodes that own the other tasks. One thread calls `update`, and any
/// thread may call the rest.
class NodeLinks {
 public:
  using MessageHandler = std::function<void(std::size_t task, std::string_view message)>;
  using RequestHandler = decltype(Endpoint::Handlers::on_request);

  NodeLinks(const LinkOptions& options, const std::string& cluster_id, MessageHandler receive,
            RequestHandler answer);
  NodeLinks(const NodeLinks&) = delete;
  NodeLinks& operator=(const NodeLinks&) = delete;
  ~NodeLinks();

  /// The address that this node announces for its links.
  const std::string& address() const { return address_; }
  /// Throws a UsageError if a running node cannot link with this one, because their TLS settings or their
  /// wire formats differ.
  void check_peers(const NodeRegistry& registry) const;
  /// Opens a link to each other node that has tasks, and closes the rest.
  void update(const NodeRegistry& registry);

  /// Sends a message to the task's owner, without blocking. The message may be lost. Returns false if no link
  /// leads to the task.
  bool send(std::size_t task, std::string_view message);
  /// Waits for the response of the node at `address`. Returns nothing if it cannot be reached, or if the
  /// timeout passes.
  std::optional<std::string> request(const std::string& address, std::string request_bytes,
                                     Duration timeout) const;

 private:
  Endpoint endpoint_;
  std::string address_;
  std::string authority_hash_;
  /// Kept until their threads end, so that `update` never waits for one.
  std::vector<std::shared_ptr<NodeLink>> closing_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<NodeLink>> by_address_;
  std::map<std::size_t, std::shared_ptr<NodeLink>> by_task_;
};

}  // namespace tidegate::cluster
