#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.hpp"
#include "base/time.hpp"
#include "connectors/iceberg/json_view.hpp"
#include "plan/iceberg_address.hpp"

// What a catalog says of a table, as far as finalization needs it. Format versions 1 to 3.
namespace tidegate::iceberg {

/// The settings do not fit the table, so trying again will not help.
class ConfigError : public Failure {
 public:
  using Failure::Failure;
};

struct Snapshot {
  std::int64_t id = 0;
  std::optional<std::int64_t> parent;
  std::int64_t sequence =
      0;  ///< Its sequence number, or in format version 1 its timestamp, which may be skewed.
  EventTime committed;
  std::string manifest_list;
  Properties summary;

  /// Empty if it is absent.
  std::string_view summary_of(std::string_view key) const;
};

struct SchemaField {
  std::int64_t id = 0;
  std::string name;  ///< A dotted path, for one in a struct.
  std::string type;
};

struct PartitionField {
  std::int64_t source_id = 0;
  std::string transform;
};

/// A catalog's settings for its clients, whose own go between the two.
struct ClientConfig {
  Properties defaults;
  Properties overrides;
};

struct TableMetadata {
  /// From the answer to a load. Throws a Failure if it is not one, and a ConfigError for an unknown format.
  static TableMetadata read(JsonView answer);

  /// The current one is that of the main branch. Each is null if there is none, or it has expired.
  const Snapshot* find(std::optional<std::int64_t> id) const;
  const Snapshot* current() const { return find(current_id); }
  const Snapshot* parent_of(const Snapshot& snapshot) const { return find(snapshot.parent); }

  std::string uuid;
  Properties properties;
  ClientConfig config;
  std::vector<SchemaField> fields;
  std::map<std::int64_t, std::vector<PartitionField>> specs;
  std::int64_t default_spec = 0;
  std::map<std::int64_t, Snapshot> snapshots;
  std::optional<std::int64_t> current_id;
};

/// Minus infinity if the property is not set. Throws a ConfigError if it is not a time.
EventTime watermark_of(const TableMetadata& table, const TableAddress& address);

/// The columns whose bounds are read.
struct TrackedColumns {
  std::int64_t time = 0;
  std::string time_name;
  std::optional<Duration> unit;  ///< Of its values. Without one, it is told from their size.
  Duration partition{0};         ///< An hour or a day, if the table is partitioned so by this column.
  std::optional<SchemaField> slice;
  bool is_timestamp = false;  ///< It may have been a `date`, whose bounds are shorter.
};

/// Without a name for `time`, it is the column that the table is partitioned by. Throws a ConfigError.
TrackedColumns find_columns(const TableMetadata& table, const std::string& time, const std::string& slice,
                            std::optional<Duration> unit);

}  // namespace tidegate::iceberg
