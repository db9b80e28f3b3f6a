#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/bytes.hpp"
#include "cluster/network/endpoint.hpp"

namespace tidegate::cluster {

/// The link to one other node. Its thread connects, and reconnects after a failure. It keeps only one batch
/// in flight, so neither the receiver's mailbox nor a socket's buffer can grow. Any thread may use it.
class NodeLink {
 public:
  /// The endpoint must outlive it.
  NodeLink(const Endpoint& endpoint, http::Address address);

  /// Queues a message for a task of that node, without blocking. The message is dropped if the queue is full
  /// or the link is down.
  void send(std::size_t task, std::string_view message);
  /// Waits for the node's response. Returns nothing if the link is down, or if the timeout passes.
  std::optional<std::string> request(std::string request_bytes, Duration timeout) const;

  /// Asks the thread to end, which takes a few seconds at most. Once `is_closed`, the destructor does not
  /// block.
  void close() { thread_.request_stop(); }
  bool is_closed() const { return closed_; }

  /// Visits the messages in a batch that a peer has sent. Throws a Failure if it is damaged.
  static void unpack(std::string_view batch,
                     const std::function<void(std::size_t task, std::string_view)>& visit);

 private:
  void run(const std::stop_token& stop);
  void send_until_broken(const Endpoint::Remote& remote, const std::stop_token& stop);

  const Endpoint& endpoint_;
  http::Address address_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  Bytes queued_;
  std::shared_ptr<const Endpoint::Remote> remote_;
  /// Whether the first attempt to connect has ended. A request waits a second for that.
  bool has_tried_ = false;
  std::atomic<bool> closed_ = false;
  std::jthread thread_;
};

}  // namespace tidegate::cluster
