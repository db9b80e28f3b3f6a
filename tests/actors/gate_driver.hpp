#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"
#include "runtime/monitor/live_inspector.hpp"
#include "scenarios/world/memory_disk.hpp"
#include "scenarios/world/state_directory.hpp"
#include "tests/actors/scripted_source.hpp"

namespace tidegate {
class Node;
}

namespace tidegate::testing {

/// How a transcript is run. None of these may change what it prints.
struct Variant {
  enum class Interruption : std::uint8_t { none, restart, checkpoint_and_crash };

  std::string_view name;
  std::uint64_t seed = 0;  ///< Of the order in which actors run.
  std::size_t shards = 1;
  bool any_order = false;         ///< Actors take single messages in any order, as they do on threads.
  bool record_by_record = false;  ///< Each chunk holds one record.
  bool always_hold = false;       ///< Every trigger goes through its key's actor.
  /// Whether admin requests are answered. Key actors gather answers differently when nobody can ask.
  bool is_inspected = true;
  Interruption after_each_step = Interruption::none;
};

/// Runs a real node, with state, on scripted sources, a virtual clock that starts in 1970, and no threads.
/// With ScriptedSource, it is all that transcripts know of tidegate's classes. It passes on their exceptions.
class GateDriver {
 public:
  using Sources = std::map<std::string, std::deque<ScriptedLog>>;

  explicit GateDriver(const Variant& variant);
  ~GateDriver();

  bool is_running() const { return node_ != nullptr; }
  /// Starts the pipeline, after stopping the one that runs. A new source gets a partition for each entry of
  /// its `path`. `file` names the text in errors.
  void deploy(std::string_view toml, const std::string& file);
  /// The node sees changes to the logs at the next `run`.
  Sources& sources() { return sources_; }
  std::vector<std::string_view> feature_names() const;
  void add_partition(const std::string& source);

  /// Does all that is due at this instant: rows, then triggers, then deadlines.
  void run();
  /// Runs every instant before the new time. The new instant waits for `run`, so records can arrive in it.
  void advance(Duration span);
  void checkpoint();
  /// Stops cleanly, which also drops all history that the horizons allow, and starts again.
  void restart();
  /// Loses all since the last checkpoint but the outputs, and starts again.
  void crash();
  /// Restarts or crashes as the variant says, unless a documented rule would let that show.
  void interrupt();

  /// The lines that the outputs have gained since the last call, as a transcript words them.
  std::string take_output();
  std::string describe_horizon(std::string_view feature) const;
  /// These four make the admin requests that users make, so they need a variant that `is_inspected`.
  std::string describe_watermarks(const std::string& source);
  std::string describe_held();
  std::string describe_key_actors();
  std::string describe_rows(const std::string& feature, const std::string& key);

 private:
  void start();
  void stop();
  AdminResponse ask(AdminRequest request);

  Variant variant_;
  VirtualClock clock_;
  MemoryDisk disk_{clock_, std::nullopt};
  StateDirectory state_;
  Plan plan_;
  Sources sources_;
  std::map<std::string, std::size_t> lines_taken_;  ///< By output.
  LiveInspector inspector_;
  std::unique_ptr<Node> node_;
};

}  // namespace tidegate::testing
