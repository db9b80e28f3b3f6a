#include "cli/wait/sensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>

#include "admin/server/remote_inspector.hpp"
#include "base/json_text.hpp"
#include "base/log.hpp"
#include "base/time_text.hpp"
#include "config/load.hpp"
#include "connectors/iceberg/catalog.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/finalize/marker_folder.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

/// How long the last reading may take, which begins when the timeout ends.
constexpr Duration last_reading_grace = std::chrono::seconds{3};

/// The index of `wanted` among the names, or of the only one if it is empty.
std::size_t choose_table(const std::vector<std::string>& names, const std::string& wanted,
                         std::string_view owner) {
  if (wanted.empty() && names.size() == 1) return 0;
  if (const auto found = std::ranges::find(names, wanted); found != names.end())
    return static_cast<std::size_t>(found - names.begin());
  if (names.empty())
    throw UsageError(
        fmt::format("{} has no [finalize] table; a node also takes --feature or --source", owner));
  std::string listed;
  for (const std::string& name : names) listed.append(listed.empty() ? "" : ", ").append(json_string(name));
  throw UsageError(fmt::format("--finalize must name one of the tables of {}: {}", owner, listed));
}

WatermarkSensor folder_sensor(const fs::path& folder) {
  return [folder] {
    const std::string path = (folder / MarkerFolder::watermark_file).string();
    std::ifstream file(path);
    std::string text;
    if (!std::getline(file, text)) throw Failure(fmt::format("cannot read {}", path));
    SensorReading reading{parse_watermark_file(text, path), {}};
    // The coverage is written before the watermark, so it is read after it. The first release wrote no such
    // file.
    const std::string coverage = (folder / FolderCoverage::file).string();
    if (std::error_code absent; !fs::exists(coverage, absent)) return reading;
    if (std::ifstream spans(coverage); !std::getline(spans, text, '\0'))
      throw Failure(fmt::format("cannot read {}", coverage));
    reading.missing_spans = FolderCoverage::parse(text, coverage).missing_spans();
    return reading;
  };
}

/// Why the partition that ends at `until` will not be whole; empty if it may be.
std::string why_incomplete(const SensorReading& reading, EventTime until) {
  for (const TimeSpan& span : reading.missing_spans) {
    if (!span.contains(until - Duration{1})) continue;
    const std::string end = span.to.finite() ? format_time(span.to) : "its end";
    if (!span.from.finite()) return "the table begins at " + end;
    // A backfill may have closed the gap in an open partition by the time that the partition is final.
    if (reading.watermark < until) break;
    return fmt::format("the table lacks lines from {} to {}", format_time(span.from), end);
  }
  return {};
}

EventTime least_watermark(const AdminResponse& response, const WatermarkName& name) {
  std::optional<EventTime> least;
  const auto include = [&](EventTime watermark) { least = std::min(least.value_or(watermark), watermark); };
  if (name.feature.empty() && name.slice.empty()) {
    for (const PartitionInfo& partition : response.partitions) {
      if (partition.source == name.source) include(partition.watermark);
    }
  }
  for (const SliceInfo& slice : response.slices) {
    const bool is_named = slice.feature == name.feature || slice.source == name.source;
    if (is_named && (name.slice.empty() || slice.slice == name.slice)) include(slice.complete);
  }
  if (!least) throw Failure("the node has no such watermark yet");
  return *least;
}

}  // namespace

WatermarkSensor path_sensor(const std::string& path, const std::string& table,
                            const ShouldCancel& should_cancel) {
  if (fs::path(path).filename() == MarkerFolder::watermark_file)
    return folder_sensor(fs::path(path).parent_path());
  if (path.find("://") != std::string::npos)
    throw UsageError("PATH is on this machine; give a catalog's URL as --catalog, and a node's as --connect");
  std::error_code absent;
  if (!fs::is_regular_file(path, absent) && !path.ends_with(".toml")) {
    if (!table.empty()) throw UsageError("--finalize goes with a pipeline file or with --connect");
    return folder_sensor(path);
  }
  const Plan plan = load_pipeline(path);
  std::vector<std::string> names;
  std::ranges::transform(plan.finalize, std::back_inserter(names), &FinalizePlan::name);
  const FinalizePlan& chosen = *plan.finalize[choose_table(names, table, path)];
  return chosen.iceberg ? table_sensor(*chosen.iceberg, should_cancel) : folder_sensor(chosen.folder);
}

WatermarkSensor table_sensor(iceberg::TableAddress address, const ShouldCancel& should_cancel) {
  const auto check = [](std::string_view what, const std::string& fault) {
    if (!fault.empty()) throw UsageError(fmt::format("{} {}", what, fault));
  };
  check("--catalog", iceberg::check_url(address.catalog));
  check("--table", iceberg::check_table_name(address.name));
  check("the token", iceberg::check_header_value(address.token));
  struct Connection {
    Connection(iceberg::TableAddress table, const ShouldCancel& is_late)
        : address(std::move(table)), http(iceberg::http_options(is_late)) {}

    iceberg::TableAddress address;
    HttpClient http;
    iceberg::Catalog catalog{address, http};
  };
  return [connection = std::make_shared<Connection>(std::move(address), should_cancel)] {
    return SensorReading{iceberg::watermark_of(connection->catalog.load(), connection->address), {}};
  };
}

WatermarkSensor node_sensor(http::NodeClient client, WatermarkName name, const ShouldCancel& should_cancel) {
  const bool wants_table = name.feature.empty() && name.source.empty();
  if (wants_table && !name.slice.empty()) throw UsageError("--slice goes with --feature or --source");
  client.should_abort = should_cancel;
  return [client = std::move(client), name = std::move(name), wants_table] {
    AdminResponse response;
    try {
      response =
          http::ask_node(client, {.kind = AdminRequest::Kind::watermarks, .name = name.feature + name.source},
                         std::chrono::seconds{10});
    } catch (const http::TokenRefused&) {
      // Waiting does not cure a wrong token.
      throw UsageError(fmt::format("{} needs another token; {}", client.address.text(), http::token_advice));
    }
    if (response.fault == AdminResponse::Fault::unavailable) throw Failure(response.error);
    if (response.fault != AdminResponse::Fault::none) throw UsageError(response.error);
    // A part of a cluster that did not answer may be the one that is behind.
    if (!response.notes.empty()) throw Failure(response.notes.front());
    if (!wants_table) return SensorReading{least_watermark(response, name), {}};
    std::vector<std::string> names;
    std::ranges::transform(response.finalized, std::back_inserter(names), &FinalizeInfo::table);
    const FinalizeInfo& table = response.finalized[choose_table(names, name.table, "the node")];
    return SensorReading{table.watermark, table.lacking};
  };
}

WatermarkWait::WatermarkWait(EventTime until, Duration timeout, Duration poll)
    : until_(until),
      poll_(poll),
      deadline_(timeout),
      last_reading_deadline_(timeout + std::min(last_reading_grace, forever - timeout)) {}

WatermarkWait::Result WatermarkWait::watch(const WatermarkSensor& sensor) {
  Result result;
  for (;;) {
    const bool is_last = deadline_.has_passed();
    try {
      const SensorReading reading = sensor();
      result.watermark = reading.watermark;
      result.fault = why_incomplete(reading, until_);
      result.is_incomplete = !result.fault.empty();
      if (result.is_incomplete) return result;
    } catch (const iceberg::ConfigError&) {
      throw;
    } catch (const Failure& failure) {
      if (result.fault != failure.what() && !is_last) log_info("{}; waiting", failure.what());
      result.fault = failure.what();
    }
    result.reached = result.watermark >= until_;
    if (result.reached || is_last || is_overdue()) return result;
    deadline_.sleep(poll_);
  }
}

}  // namespace tidegate
