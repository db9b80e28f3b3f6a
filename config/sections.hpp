#pragma once

#include <cstdint>

#include "config/file_errors.hpp"
#include "config/setting.hpp"
#include "connectors/file/paths.hpp"
#include "plan/plan.hpp"

// The readers of a pipeline's sections. Each adds what is wrong to `errors`, and after an error its result is
// good only for finding further errors. `plan` holds the sections read so far: sources, then features, then
// triggers.
namespace tidegate {

class TableReader;

/// The index of a source or a feature whose name is unknown.
inline constexpr std::size_t unresolved = static_cast<std::size_t>(-1);

SourcePlan read_source(const Setting& setting, const PipelineFolder& folder,
                       const std::shared_ptr<const RegistryPlan>& registry, FileErrors& errors);
FeaturePlan read_feature(const Setting& setting, const Plan& plan, const PipelineFolder& folder,
                         FileErrors& errors);
TriggerPlan read_trigger(const Setting& setting, const Plan& plan, FileErrors& errors);

/// Adds an error for each need whose `upto` is for a feature of another source. Call it once all names are
/// resolved.
void check_upto_sources(const Setting& root, const Plan& plan, FileErrors& errors);

/// Reads what a trigger does with its answers: `derive`, `rules`, `otherwise`, `event` and `output`.
void read_rules(const TableReader& table, TriggerPlan& trigger);
/// Resolves the names in each trigger's keys, derived values and rules. The plan must be valid but for those.
void check_programs(const Setting& root, const Plan& plan, FileErrors& errors);
/// Finds the trigger of each source's `from`, and gives the source the settings of its root. Call it before
/// the features are read.
void resolve_derived_sources(const Setting& root, Plan& plan, FileErrors& errors);
/// Checks and fills in what depends on those triggers. The plan must be valid but for that. Throws the
/// errors.
void complete_derived_sources(const Setting& root, Plan& plan, FileErrors& errors);
/// A root is decoded by what the sources made from it read of its events too. Call it after
/// `list_named_fields`.
void pass_named_fields_to_roots(Plan& plan);

/// Reads the `[alerts.NAME]` tables; null if there are none. Call it after the features have been read.
std::shared_ptr<const AlertsPlan> read_alerts(const std::vector<Setting>& tables,
                                              const std::vector<Setting>& finalized, const Plan& plan,
                                              FileErrors& errors);

/// Reads `[outputs]`. Call it after the features have been read.
OutputsPlan read_outputs(const TableReader& root, const PipelineFolder& folder, const Plan& plan);

/// Adds a `[finalize.NAME]` table to the plan. Call it after `[outputs]` has been read, since it may set
/// those destinations.
void read_finalize(const Setting& setting, const Setting& root, const PipelineFolder& folder, Plan& plan,
                   FileErrors& errors);

enum class StoreUse : std::uint8_t { read, write };

/// Reads the `store` of a feature, or of its `publish`. `slice` is its source's slice field.
StorePlan read_store(const TableReader& owner, const FeaturePlan& feature, const std::string& slice,
                     StoreUse use, const PipelineFolder& folder);

/// Adds an error if the feature is published under the same Redis keys as one of the `others`.
void refuse_shared_keys(const TableReader& table, const FeaturePlan& feature,
                        const std::vector<FeaturePlan>& others);

/// Reads `[kafka]`. Call it after every section that can name a topic.
KafkaPlan read_kafka(const TableReader& root, const Plan& plan);
/// A table's `kafka`; empty if it has none.
std::string read_topic(const TableReader& table);
/// Reads a table's `path` or `kafka` as a destination in OutputsPlan's form. `hint` goes with the error for a
/// table that has neither.
std::string read_destination(const TableReader& table, const PipelineFolder& folder, std::string_view hint);
void check_topic_source(const TableReader& table, const SourcePlan& source);

/// Reads `[registry]`; null if there is none.
std::shared_ptr<const RegistryPlan> read_registry(const TableReader& root, const PipelineFolder& folder);
/// Reads a source's `schema` and `message`. Call it once the source has its format and registry.
void read_schema(const TableReader& table, const PipelineFolder& folder, SourcePlan& source);
/// Adds an error where a source of files is asked for Kafka's key or headers. Call it after
/// `list_named_fields`.
void check_message_parts(const TableReader& root, const Plan& plan);

/// Fills in each source's `fields`.
void list_named_fields(Plan& plan);

/// Finds conflicts between sections that are each valid, such as shared files, or `arrival` on only some
/// sources.
void check_across_sections(const Setting& root, const Plan& plan, FileErrors& errors);

}  // namespace tidegate
