#pragma once

#include <functional>
#include <string>

#include "base/retry.hpp"
#include "connectors/http/node_client.hpp"
#include "messages/admin_response.hpp"
#include "plan/iceberg_address.hpp"

// What `wait` looks at.
namespace tidegate {

struct SensorReading {
  EventTime watermark;                  ///< Minus infinity if there is none yet.
  std::vector<TimeSpan> missing_spans;  ///< As `FolderCoverage::lacking`.
};

/// Looks once. It throws a UsageError or an `iceberg::ConfigError` if there will never be a watermark, and
/// another Failure for a fault that may pass.
using WatermarkSensor = std::function<SensorReading()>;
/// Asked during a request, which is broken off if it returns true.
using ShouldCancel = std::function<bool()>;

/// One of the first three. With none, it is the only `[finalize]` table.
struct WatermarkName {
  std::string table, feature, source, slice;
};

/// A folder, which need not exist yet, its watermark file, or a pipeline file that has the table.
WatermarkSensor path_sensor(const std::string& path, const std::string& table,
                            const ShouldCancel& should_cancel);
WatermarkSensor table_sensor(iceberg::TableAddress address, const ShouldCancel& should_cancel);
WatermarkSensor node_sensor(http::NodeClient client, WatermarkName name, const ShouldCancel& should_cancel);

/// One wait on the wall clock, which starts when this is made.
class WatermarkWait {
 public:
  struct Result {
    bool reached = false;
    EventTime watermark;
    std::string fault;           ///< Of the last look.
    bool is_incomplete = false;  ///< The table does not have the partition, as `fault` says.
  };

  WatermarkWait(EventTime until, Duration timeout, Duration poll);

  Result watch(const WatermarkSensor& sensor) const;
  /// Whether a look that is under way should be given up.
  bool is_overdue() const { return last_reading_deadline_.has_passed(); }

 private:
  EventTime until_;
  Duration poll_;
  // A Deadline changes only when it sees a request to stop, and these two watch for none.
  mutable Deadline deadline_;
  mutable Deadline last_reading_deadline_;
};

}  // namespace tidegate
