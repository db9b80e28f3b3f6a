#include "runtime/checkpoint/state_report.hpp"

#include <fmt/format.h>

#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "messages/released_answers.hpp"
#include "runtime/checkpoint/recovery.hpp"

namespace tidegate {
namespace {

/// Builds both forms of the report at once, so that they cannot drift apart.
struct Report {
  std::string text;
  std::vector<std::string> json;

  std::string take_json() { return fmt::format("[{}]", fmt::join(std::exchange(json, {}), ",")); }
};

std::string time_text(EventTime time) {
  return time.finite() ? format_time(time) : "none yet";
}

std::uint64_t bytes_of(const SnapshotStore& store, std::initializer_list<std::string_view> kinds,
                       std::string_view owner) {
  std::uint64_t bytes = 0;
  for (const auto& [name, size] : store.streams()) {
    const auto parts = stream::split(name);
    if (parts.owner == owner && std::find(kinds.begin(), kinds.end(), parts.kind) != kinds.end())
      bytes += size.bytes;
  }
  return bytes;
}

std::string add_partitions(Report& report, const std::vector<PartitionState>& partitions,
                           const Manifest::Source& source) {
  std::vector<std::string> json;
  for (const PartitionState& state : partitions) {
    const std::string input = describe_cursor(source.cursors[json.size()]);
    const std::int64_t position = std::max<std::int64_t>(state.position.value, 0);
    report.text += fmt::format("\n  partition {}: position {}, watermark {}; {}", json.size(), position,
                               time_text(state.watermarks.common()), input);
    std::vector<std::string> slices;
    const auto& known = state.watermarks.slices();
    for (const auto& entry : std::map<std::string, EventTime>(known.begin(), known.end())) {
      const EventTime watermark = state.watermarks.of(entry.first);
      report.text += fmt::format("\n    slice {}: watermark {}", entry.first, time_text(watermark));
      slices.push_back(fmt::format(R"("{}":{})", entry.first, time_json(watermark)));
    }
    json.push_back(fmt::format(
        R"({{"partition":{},"input":{},"position":{},"watermark":{},"slices":{{{}}}}})", json.size(),
        json_string(input), position, time_json(state.watermarks.common()), fmt::join(slices, ",")));
  }
  return fmt::format("[{}]", fmt::join(json, ","));
}

}  // namespace

std::string inspect_state(const SnapshotStore& store, bool as_json) {
  const Manifest manifest = Manifest::read(store).value_or(Manifest{});
  const EventTime taken_at{manifest.taken_at.nanos};
  Report report{fmt::format("format {}, checkpoint {}, taken {}, {}", blocks::format, manifest.number,
                            time_text(taken_at), manifest.stopped ? "at a clean stop" : "while running")};
  for (const auto& [name, source] : manifest.sources) {
    report.text += "\nsource " + name;
    const std::string partitions = add_partitions(report, read_partitions(store, manifest, name), source);
    report.json.push_back(fmt::format(R"({{"name":{},"partitions":{}}})", json_string(name), partitions));
  }
  const std::string sources = report.take_json();
  for (const auto& [name, feature] : manifest.features) {
    const std::uint64_t bytes = bytes_of(store, {stream::rows, stream::table, stream::answers}, name);
    report.text += fmt::format("\nfeature {}: {} bytes, from {}", name, bytes, feature.source);
    report.json.push_back(fmt::format(R"({{"name":{},"source":{},"bytes":{}}})", json_string(name),
                                      json_string(feature.source), bytes));
  }
  const std::string features = report.take_json();
  for (const auto& [name, trigger] : manifest.triggers) {
    const std::uint64_t bytes = bytes_of(store, {stream::held, stream::dedup}, name);
    report.text += fmt::format("\ntrigger {}: {} held, {} bytes", name, trigger.held, bytes);
    report.json.push_back(
        fmt::format(R"({{"name":{},"held":{},"bytes":{}}})", json_string(name), trigger.held, bytes));
  }
  const std::string triggers = report.take_json();
  for (const auto& [name, output] : manifest.outputs) {
    report.text += fmt::format("\noutput {}: {} bytes in {}", name, output.size, output.path);
    report.json.push_back(fmt::format(R"({{"name":{},"path":{},"bytes":{}}})", json_string(name),
                                      json_string(output.path), output.size));
  }
  if (!as_json) return report.text;
  return fmt::format(
      R"({{"format":{},"checkpoint":{},"taken_at":{},"stopped":{},"sources":{},"features":{},"triggers":{},"outputs":{}}})",
      blocks::format, manifest.number, time_json(taken_at), manifest.stopped, sources, features, triggers,
      report.take_json());
}

}  // namespace tidegate
