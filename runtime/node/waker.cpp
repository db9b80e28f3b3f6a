#include "runtime/node/waker.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <span>

#include "base/failure.hpp"
#include "base/stop_request.hpp"

namespace tidegate {
namespace {

std::atomic<int> event_to_signal = -1;

void take_signal(int signal) {
  const int saved = errno;
  signal == SIGHUP ? request_reload() : request_stop();
  ::eventfd_write(event_to_signal, 1);
  errno = saved;
}

void handle_signals(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

void poll_for(std::span<pollfd> watched, Duration longest) {
  longest = std::max(longest, Duration{0});
  const auto seconds = std::chrono::floor<std::chrono::seconds>(longest);
  const timespec timeout{seconds.count(), (longest - seconds).count()};
  ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
}

}  // namespace

Waker::Waker(bool takes_signals)
    : event_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)), takes_signals_(takes_signals) {
  if (!event_) throw Failure("cannot make an event descriptor: too many open files");
  if (!takes_signals_) return;
  event_to_signal = event_.get();
  handle_signals(take_signal);
}

Waker::~Waker() {
  if (!takes_signals_) return;
  handle_signals(SIG_DFL);
  event_to_signal = -1;
}

void Waker::take_hangups() {
  struct sigaction action {};
  action.sa_handler = take_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGHUP, &action, nullptr);
}

void Waker::wake() const {
  if (!is_woken_.exchange(true)) ::eventfd_write(event_.get(), 1);
}

void Waker::await_wake(Duration longest) const {
  pollfd watched{event_.get(), POLLIN, 0};
  poll_for({&watched, 1}, longest);
}

std::vector<bool> Waker::wait(const std::vector<int>& descriptors, Duration longest) const {
  std::vector<pollfd> watched{{event_.get(), POLLIN, 0}};
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  poll_for(watched, longest);
  eventfd_t wakes = 0;
  if (watched.front().revents != 0) {
    ::eventfd_read(event_.get(), &wakes);
    // An exchange, so that the caller sees the work of a wake that wrote nothing.
    is_woken_.exchange(false);
  }
  std::vector<bool> readable;
  for (auto entry = watched.begin() + 1; entry != watched.end(); ++entry)
    readable.push_back(entry->revents != 0);
  return readable;
}

}  // namespace tidegate
