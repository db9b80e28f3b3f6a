#pragma once

#include <deque>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Samples the counters, on a thread of its own, so that a dashboard opened in the middle of an
/// incident shows how it began. The inspector must outlive it.
class OutcomeHistory {
 public:
  explicit OutcomeHistory(Inspector& inspector);

  /// Returns `{"samples":[{"now":TIME,"waits":{"complete":N,...},"sources":[...],"triggers":[...]},...]}`:
  /// running totals, the oldest first. Any thread may call it.
  std::string json();

 private:
  void sample_until(const std::stop_token& stop, Inspector& inspector);

  std::mutex mutex_;
  std::deque<std::string> samples_;
  std::jthread sampler_;
};

}  // namespace tidegate::http
