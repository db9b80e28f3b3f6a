#pragma once

#include <map>
#include <vector>

#include "cluster/metadata/node_registry.hpp"
#include "cluster/network/link_options.hpp"
#include "cluster/network/node_link.hpp"

namespace tidegate::cluster {

/// A node's links to the owners of other tasks. One thread calls `follow`, and any may call the rest.
class NodeLinks {
 public:
  using MessageHandler = std::function<void(std::size_t task, std::string_view message)>;
  using RequestHandler = decltype(Endpoint::Handlers::on_request);

  NodeLinks(const LinkOptions& options, const std::string& cluster_id, MessageHandler receive,
            RequestHandler answer);
  NodeLinks(const NodeLinks&) = delete;
  NodeLinks& operator=(const NodeLinks&) = delete;
  ~NodeLinks();

  /// As it is announced.
  const std::string& address() const { return address_; }
  /// Throws a UsageError if a node is there and the two cannot link, since one would not trust the other
  /// or has another wire format.
  void check_peers(const NodeRegistry& registry) const;
  /// Keeps a link to each other node that has tasks.
  void update(const NodeRegistry& registry);

  /// Does not block, and may lose the message. Returns false if no link leads to the task.
  bool send(std::size_t task, std::string_view message);
  /// Nothing if the node cannot be reached, or if the time is up.
  std::optional<std::string> request(const std::string& address, std::string question,
                                     Duration timeout) const;

 private:
  Endpoint endpoint_;
  std::string address_;
  std::string authority_hash_;
  std::vector<std::shared_ptr<NodeLink>> closing_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<NodeLink>> by_address_;
  std::map<std::size_t, std::shared_ptr<NodeLink>> by_task_;
};

}  // namespace tidegate::cluster
