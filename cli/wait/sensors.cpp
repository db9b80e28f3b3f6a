#include "cli/wait/sensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "admin/server/remote_inspector.hpp"
#include "base/json_text.hpp"
#include "config/load.hpp"
#include "connectors/iceberg/catalog.hpp"
#include "connectors/s3/s3_disk.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/finalize/marker_folder.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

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

WatermarkSensor folder_sensor(const std::string& folder, const iceberg::S3Settings& access,
                              const ShouldCancel& should_cancel) {
  std::shared_ptr<Disk> disk = std::make_shared<RealDisk>(false);
  if (folder.starts_with("s3://")) disk = std::make_shared<s3::S3Disk>(access, should_cancel);
  return [disk, folder = iceberg::without_end_slash(folder)] {
    const auto path_of = [&](const char* file) { return fmt::format("{}/{}", folder, file); };
    const auto read = [&](const char* file) {
      const std::unique_ptr<OutputFile> opened = disk->open_to_read(path_of(file));
      Bytes text;
      if (opened) opened->read_at(0, opened->size(), text);
      return std::string(text.view());
    };
    const std::string watermark = read(MarkerFolder::watermark_file);
    if (watermark.empty())
      throw Failure(fmt::format("cannot read {}", path_of(MarkerFolder::watermark_file)));
    // The other files are written before the watermark, so they are read after it. The first release wrote
    // neither.
    SensorReading reading{parse_watermark_file(watermark, path_of(MarkerFolder::watermark_file)),
                          {},
                          FinalHistory::parse(read(FinalHistory::file))};
    if (const std::string coverage = read(FolderCoverage::file); !coverage.empty())
      reading.missing_spans = FolderCoverage::parse(coverage, path_of(FolderCoverage::file)).missing_spans();
    return reading;
  };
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
    return folder_sensor(fs::path(path).has_parent_path() ? fs::path(path).parent_path() : ".", {},
                         should_cancel);
  if (path.find("://") != std::string::npos && !path.starts_with("s3://"))
    throw UsageError(
        "PATH is on this machine or in S3; give a catalog's URL as --catalog, and a node's as --connect");
  std::error_code absent;
  if (!fs::is_regular_file(path, absent) && !path.ends_with(".toml")) {
    if (!table.empty()) throw UsageError("--finalize goes with a pipeline file or with --connect");
    return folder_sensor(path, {}, should_cancel);
  }
  const Plan plan = load_pipeline(path);
  std::vector<std::string> names;
  std::ranges::transform(plan.finalize, std::back_inserter(names), &FinalizePlan::name);
  const FinalizePlan& chosen = *plan.finalize[choose_table(names, table, path)];
  return chosen.iceberg ? table_sensor(*chosen.iceberg, should_cancel)
                        : folder_sensor(chosen.folder, chosen.s3, should_cancel);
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
    const iceberg::TableMetadata& table = connection->catalog.load();
    const std::string& property = connection->address.property;
    SensorReading reading{iceberg::watermark_of(table, connection->address),
                          {},
                          FinalHistory::parse(table.property(property + FinalHistory::property_suffix))};
    const std::string gaps = property + FolderCoverage::property_suffix;
    if (!table.property(gaps).empty())
      reading.missing_spans =
          FolderCoverage::parse(table.property(gaps), "the property " + gaps).missing_spans();
    return reading;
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
    return SensorReading{table.watermark, table.lacking, {table.changed, table.forced}};
  };
}

}  // namespace tidegate
