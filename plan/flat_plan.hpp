#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "plan/column_type.hpp"
#include "plan/plan.hpp"

namespace tidegate {

class InputTypes;

/// Where the values of a flat output's column come from.
struct FlatOrigin {
  enum class Kind : std::uint8_t {
    none,  ///< The column is another trigger's.
    trigger,
    id,
    time,
    degraded,
    event,
    value,
    status,
    derived,
    verdict,
    rules,
    version,
    partition,
    position,
    member,   ///< Of a published change.
    partial,  ///< Whether a published change is marked so.
  };

  Kind kind = Kind::none;
  std::size_t index = 0;  ///< Of the need, or of the derived value.
  std::string name;  ///< Of the member of the event, of the values, or of the change. Empty for all values.
};

/// The columns of a flat output.
struct FlatTable {
  ColumnType row = ColumnType::of(ColumnType::Kind::record);
  /// For each trigger, or for the one published feature, the origin of each column.
  std::vector<std::vector<FlatOrigin>> origins;
  std::uint32_t schema_id = 0;  ///< For a topic, once its schema has been registered.
};

/// The flat outputs of a pipeline, by number. They depend on its inputs, so they are found at each start.
struct FlatPlan {
  std::map<std::size_t, FlatTable> tables;
  /// What is known at the start of a source that is landed as Parquet.
  struct Landed {
    ColumnType record;
    std::string lacking;  ///< Says which `types` to add. A table that has its columns already needs none.
  };
  std::map<std::size_t, Landed> landed;
  /// By feature that is published with typed keys: the types of its slice, if it has one, and of its key.
  std::map<std::size_t, std::vector<ColumnType>> keys;
};

/// How the sink actor is given an output's records. A finalized folder is given lines, whatever it holds.
OutputFormat format_of(const Plan& plan, std::size_t output);

/// The numbers of the outputs that have typed columns, finalized folders included.
std::vector<std::size_t> flat_outputs(const Plan& plan);

/// The fields of a published row that identify it: the slice, if there is one, and then the key.
std::vector<std::string> published_key_fields(const Plan& plan, std::size_t feature);

/// Null unless the output is flat, and its columns have been found.
const FlatTable* flat_table_of(const Plan& plan, std::size_t output);

/// Throws a Failure if two columns of a trigger would have one name.
FlatPlan plan_flat_outputs(const Plan& plan, InputTypes& inputs);

}  // namespace tidegate
