#include "cluster/network/node_link.hpp"

#include "base/log.hpp"
#include "base/pack.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_queued_bytes = std::size_t{32} << 20U;
constexpr auto longest_delivery = 5s;
constexpr auto retry_every = 200ms;
/// An idle link sends empty batches, so that a break is found before a message is lost to it.
constexpr auto probe_every = 500ms;
/// A batch costs four threads a wake, so a small one waits for the packets of the node's other tasks.
constexpr auto linger = 2ms;
constexpr std::size_t large_batch_bytes = std::size_t{64} << 10U;

}  // namespace

NodeLink::NodeLink(const Endpoint& endpoint, http::Address address)
    : endpoint_(endpoint),
      address_(std::move(address)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void NodeLink::send(std::size_t task, std::string_view message) {
  const std::scoped_lock lock(mutex_);
  if (queued_.size() >= max_queued_bytes) return;
  if (queued_.empty()) changed_.notify_all();
  Packer(queued_).count(task).text(message);
}

void NodeLink::unpack(std::string_view batch,
                      const std::function<void(std::size_t, std::string_view)>& visit) {
  for (Unpacker in(batch); !in.done();) {
    const std::size_t task = in.count();
    visit(task, in.text());
  }
}

std::optional<std::string> NodeLink::request(std::string request_bytes, Duration timeout) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, 1s, [this] { return has_tried_; });
  const auto remote = remote_;
  lock.unlock();
  return remote ? remote->request(std::move(request_bytes), timeout) : std::nullopt;
}

void NodeLink::run(const std::stop_token& stop) {
  // A single failure is normal when two nodes connect to each other at once, or when one leaves.
  constexpr int failures_to_report = 5;
  for (int failures = 0; !stop.stop_requested();) {
    try {
      const auto remote = endpoint_.connect(address_);
      if (std::exchange(failures, 0) >= failures_to_report)
        log_info("the link to {} is up again", address_.text());
      {
        const std::scoped_lock lock(mutex_);
        remote_ = remote;
        has_tried_ = true;
      }
      changed_.notify_all();
      send_until_broken(*remote, stop);
    } catch (const Failure& fault) {
      if (++failures == failures_to_report)
        log_warning("there is no link to {}: {}", address_.text(), fault.what());
    }
    std::unique_lock lock(mutex_);
    remote_.reset();
    has_tried_ = true;
    queued_ = {};
    changed_.notify_all();
    changed_.wait_for(lock, stop, retry_every, [] { return false; });
  }
  closed_ = true;
}

void NodeLink::send_until_broken(const Endpoint::Remote& remote, const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, probe_every, [this] { return !queued_.empty(); });
    if (!queued_.empty() && queued_.size() < large_batch_bytes)
      changed_.wait_for(lock, stop, linger, [] { return false; });
    const Bytes batch = std::exchange(queued_, {});
    lock.unlock();
    if (stop.stop_requested() || !remote.deliver(std::string(batch.view()), longest_delivery)) return;
  }
}

}  // namespace tidegate::cluster
