#pragma once

#include <map>
#include <vector>

#include "cluster/agreement/roster.hpp"
#include "cluster/links/link.hpp"
#include "cluster/links/link_options.hpp"

namespace tidegate::cluster {

/// A node's links to the owners of other tasks. One thread calls `follow`, and any may call the rest.
class Links {
 public:
  using Receive = std::function<void(std::size_t task, std::string_view message)>;
  using Answer = decltype(Endpoint::Handlers::answer);

  Links(const LinkOptions& options, const std::string& cluster_id, Receive receive, Answer answer);
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  ~Links();

  /// As it is announced.
  const std::string& address() const { return address_; }
  /// Throws a UsageError if a node is there and the two cannot link, since one would not trust the other
  /// or has another wire format.
  void check_peers(const Roster& roster) const;
  /// Keeps a link to each other node that has tasks.
  void follow(const Roster& roster);

  /// Does not block, and may lose the message. Returns false if no link leads to the task.
  bool post(std::size_t task, std::string_view message);
  /// Nothing if the node cannot be reached, or if the time is up.
  std::optional<std::string> ask(const std::string& address, std::string question, Duration patience) const;

 private:
  Endpoint endpoint_;
  std::string address_;
  std::string trust_;
  std::vector<std::shared_ptr<Link>> closing_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Link>> by_address_;
  std::map<std::size_t, std::shared_ptr<Link>> by_task_;
};

}  // namespace tidegate::cluster
