#pragma once

#include <map>
#include <string>

#include "scenarios/report/trace.hpp"
#include "scenarios/world/simulation.hpp"

namespace tidegate {

/// Adds to a trace what only the HTML report needs: watermarks and triggers.
class Tracer {
 public:
  /// `trace` must outlive it.
  explicit Tracer(Trace& trace) : trace_(trace) {}

  void sample_watermarks(const Node& node, ArrivalTime now);
  void add_triggers(const Scenario& scenario, const Logs& logs, const StoredFiles& files);

 private:
  void sample(const std::string& source, const std::string& slice, Trace::Sample sample);

  Trace& trace_;
  /// Indexes into `Trace::watermarks`, by source and slice.
  std::map<std::pair<std::string, std::string>, std::size_t> places_;
};

}  // namespace tidegate
