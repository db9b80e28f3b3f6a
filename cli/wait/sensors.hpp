#pragma once

#include <functional>
#include <string>

#include "connectors/http/node_client.hpp"
#include "messages/admin_response.hpp"
#include "plan/iceberg_address.hpp"
#include "runtime/finalize/final_history.hpp"

// The places where `tidegate wait` can read a watermark.
namespace tidegate {

struct SensorReading {
  EventTime watermark;                  ///< Minus infinity if there is none yet.
  std::vector<TimeSpan> missing_spans;  ///< As `FolderCoverage::missing_spans` returns them.
  FinalHistory history;
};

/// Reads the watermark once. It throws a UsageError or an `iceberg::ConfigError` if there will never be a
/// watermark, and another Failure for a fault that may pass.
using WatermarkSensor = std::function<SensorReading()>;
/// Is polled during a request, which is cancelled if it returns true.
using ShouldCancel = std::function<bool()>;

/// Names one of a node's watermarks by table, feature or source. If all three are empty, it means the only
/// `[finalize]` table.
struct WatermarkName {
  std::string table, feature, source, slice;
};

/// `path` is a folder, which need not exist yet, or its watermark file, or a pipeline file that has the
/// table.
WatermarkSensor path_sensor(const std::string& path, const std::string& table,
                            const ShouldCancel& should_cancel);
WatermarkSensor table_sensor(iceberg::TableAddress address, const ShouldCancel& should_cancel);
WatermarkSensor node_sensor(http::NodeClient client, WatermarkName name, const ShouldCancel& should_cancel);

}  // namespace tidegate
