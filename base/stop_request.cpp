#include "base/stop_request.hpp"

#include <atomic>

namespace tidegate {
namespace {

std::atomic<bool> was_asked_to_stop = false;

}  // namespace

void request_stop() {
  was_asked_to_stop = true;
}

bool is_stop_requested() {
  return was_asked_to_stop;
}

}  // namespace tidegate
