#include "cluster/member/stop_deadline.hpp"

#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "base/log.hpp"
#include "base/stop_request.hpp"

namespace tidegate::cluster {

std::jthread enforce_stop_deadline() {
  return std::jthread([](const std::stop_token& called_off) {
    // Within the 30 seconds that Kubernetes and `cluster down` allow.
    constexpr std::chrono::seconds allowed{20};
    std::mutex mutex;
    std::condition_variable_any idle;
    std::unique_lock lock(mutex);
    const auto outlasts = [&](std::chrono::milliseconds time) {
      return !idle.wait_for(lock, called_off, time, [&] { return called_off.stop_requested(); });
    };
    while (!is_stop_requested()) {
      if (!outlasts(std::chrono::milliseconds{500})) return;
    }
    if (!outlasts(allowed)) return;
    log_warning(
        "stopping has taken {} s, so this node ends as it is. The next owners of its tasks go on from their "
        "last commits.",
        allowed.count());
    std::_Exit(EXIT_SUCCESS);
  });
}

}  // namespace tidegate::cluster
