#include "base/stop_request.hpp"

#include <atomic>

namespace tidegate {
namespace {

std::atomic<bool> was_asked_to_stop = false;
std::atomic<bool> was_asked_to_reload = false;

}  // namespace

void request_stop() {
  was_asked_to_stop = true;
}

void request_reload() {
  was_asked_to_reload = true;
}

bool take_reload_request() {
  return was_asked_to_reload.exchange(false);
}

bool is_stop_requested() {
  return was_asked_to_stop;
}

}  // namespace tidegate
