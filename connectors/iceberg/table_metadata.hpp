#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/time.hpp"
#include "connectors/iceberg/schema.hpp"
#include "plan/iceberg_address.hpp"

// What a catalog says of a table, as far as tidegate needs it. Format versions 1 to 3.
namespace tidegate::iceberg {

/// The settings do not fit the table, so trying again will not help.
class ConfigError : public Failure {
 public:
  using Failure::Failure;
};

using Properties = std::map<std::string, std::string, std::less<>>;

/// The members of a JSON object whose values are strings. Empty for anything but an object.
Properties properties_of(const Json& object);
/// Empty if it is not set.
std::string_view property_in(const Properties& properties, std::string_view name);

struct Snapshot {
  std::int64_t id = 0;
  std::optional<std::int64_t> parent;
  /// Its sequence number, or in format version 1 its timestamp, which may be skewed.
  std::int64_t sequence = 0;
  EventTime committed;
  std::string manifest_list;
  Properties summary;

  /// An entry of `summary`; empty if it is absent.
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
  std::int64_t id = 0;
  std::string name;
};

/// A catalog's settings for its clients. A client's own take precedence over `defaults`, not `overrides`.
struct ClientConfig {
  Properties defaults;
  Properties overrides;
};

struct TableMetadata {
  /// Reads the catalog's answer to a load of the table. Throws a Failure if it holds no valid metadata, and a
  /// ConfigError for an unknown format version.
  static TableMetadata read(const Json& answer);

  /// Each returns null if there is no such snapshot, or it has expired. The current snapshot is that of the
  /// main branch.
  const Snapshot* find(std::optional<std::int64_t> id) const;
  const Snapshot* current() const { return find(current_id); }
  const Snapshot* parent_of(const Snapshot& snapshot) const { return find(snapshot.parent); }

  /// Empty if it is not set.
  std::string_view property(std::string_view name) const;

  std::int64_t version = 0;
  std::string location;
  Schema schema;
  std::int64_t schema_id = 0;
  std::int64_t last_schema_id = 0;
  std::int64_t last_sequence = 0;
  std::string uuid;
  Properties properties;
  ClientConfig config;
  std::vector<SchemaField> fields;
  std::map<std::int64_t, std::vector<PartitionField>> specs;
  std::int64_t default_spec = 0;
  std::map<std::int64_t, Snapshot> snapshots;
  std::optional<std::int64_t> current_id;
};

/// The watermark in the table's property; minus infinity if that is not set. Throws a ConfigError if it is
/// not a time.
EventTime watermark_of(const TableMetadata& table, const TableAddress& address);

/// The time column and the slice column, whose bounds are read from each data file's statistics.
struct TrackedColumns {
  std::int64_t time = 0;
  std::string time_name;
  /// The unit of the time column. Without one, it is guessed from each value's size.
  std::optional<Duration> unit;
  Duration partition{0};  ///< An hour or a day, if the table is partitioned so by this column.
  std::optional<SchemaField> slice;
  bool is_timestamp = false;  ///< If so, it may once have been a `date`, whose bounds are shorter.
};

/// Finds the columns by name. An empty `time` means the column that the table is partitioned by. Throws a
/// ConfigError if a column is missing or of the wrong type.
TrackedColumns find_columns(const TableMetadata& table, const std::string& time, const std::string& slice,
                            std::optional<Duration> unit);

}  // namespace tidegate::iceberg
