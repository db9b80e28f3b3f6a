#include "runtime/checkpoint/state_report.hpp"

#include <fmt/format.h>

#include "base/display_text.hpp"
#include "base/json.hpp"
#include "base/time_text.hpp"
#include "messages/released_answers.hpp"
#include "runtime/checkpoint/recovery.hpp"

namespace tidegate {
namespace {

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

/// Features that share rows get equal parts of them, so that the sizes add up.
std::uint64_t share_of_rows(const SnapshotStore& store, const Manifest& manifest,
                            const std::string& feature) {
  const auto rows = manifest.row_sets.find(feature);
  if (rows == manifest.row_sets.end()) return 0;
  const auto shares = [&](const auto& other) { return other.second.name == rows->second.name; };
  return bytes_of(
             store,
             {stream::rows_log, stream::rows_run, stream::cold_run, stream::table_log, stream::table_run},
             rows->second.name) /
         static_cast<std::uint64_t>(std::ranges::count_if(manifest.row_sets, shares));
}

/// Appends the partitions' lines to `text`, and returns the same facts as JSON.
Json describe_partitions(std::string& text, const std::vector<PartitionState>& partitions,
                         const Manifest::Source& source) {
  Json all = Json::array();
  for (std::size_t number = 0; number < partitions.size(); ++number) {
    const Watermarks& watermarks = partitions[number].watermarks;
    const std::string& cursor = source.cursors[number];
    const std::string input = Manifest::is_derived_cursor(cursor) ? cursor : describe_cursor(cursor);
    const std::int64_t position = std::max<std::int64_t>(partitions[number].position.value, 0);
    text += fmt::format("\n  partition {}: position {}, watermark {}; {}", number, position,
                        time_text(watermarks.common()), input);
    Json slices = Json::object();
    const auto& known = watermarks.slices();
    for (const auto& entry : std::map<std::string, EventTime>(known.begin(), known.end())) {
      const EventTime watermark = watermarks.of(entry.first);
      text += fmt::format("\n    slice {}: watermark {}", entry.first, time_text(watermark));
      slices.add(display_key(entry.first), Json::raw(time_json(watermark)));
    }
    all.push_back(Json::object({{"partition", number},
                                {"input", input},
                                {"position", position},
                                {"watermark", Json::raw(time_json(watermarks.common()))},
                                {"slices", std::move(slices)}}));
  }
  return all;
}

}  // namespace

std::string inspect_state(const SnapshotStore& store, bool as_json) {
  const Manifest manifest = Manifest::read(store).value_or(Manifest{});
  const EventTime taken_at{manifest.taken_at.nanos};
  // Both forms of the report are built at once, so that they cannot drift apart.
  std::string text =
      fmt::format("format {}, checkpoint {}, taken {}, {}", store.stored_format(), manifest.number,
                  time_text(taken_at), manifest.stopped ? "at a clean stop" : "while running");
  Json json = Json::object({{"format", store.stored_format()},
                            {"checkpoint", manifest.number},
                            {"taken_at", Json::raw(time_json(taken_at))},
                            {"stopped", manifest.stopped}});
  json.add("sources", Json::array(manifest.sources, [&](const auto& entry) {
             const auto& [name, source] = entry;
             text += "\nsource " + name;
             return Json::object(
                 {{"name", name},
                  {"partitions", describe_partitions(text, read_partitions(store, manifest, name), source)}});
           }));
  json.add("features", Json::array(manifest.features, [&](const auto& entry) {
             const auto& [name, feature] = entry;
             const std::uint64_t bytes =
                 bytes_of(store, {stream::answers}, name) + share_of_rows(store, manifest, name);
             text += fmt::format("\nfeature {}: {} bytes, from {}", name, bytes, feature.source);
             return Json::object({{"name", name}, {"source", feature.source}, {"bytes", bytes}});
           }));
  json.add("triggers", Json::array(manifest.triggers, [&](const auto& entry) {
             const auto& [name, trigger] = entry;
             const std::uint64_t bytes = bytes_of(store, {stream::held, stream::parked, stream::dedup}, name);
             text += fmt::format("\ntrigger {}: {} held, {} bytes", name, trigger.held, bytes);
             return Json::object({{"name", name}, {"held", trigger.held}, {"bytes", bytes}});
           }));
  json.add("outputs", Json::array(manifest.outputs, [&](const auto& entry) {
             const auto& [name, output] = entry;
             text += fmt::format("\noutput {}: {} bytes in {}", name, output.size, output.path);
             return Json::object({{"name", name}, {"path", output.path}, {"bytes", output.size}});
           }));
  return as_json ? json.dump() : text;
}

}  // namespace tidegate
