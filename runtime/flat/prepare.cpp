#include "runtime/flat/prepare.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/registry/registry_client.hpp"
#include "formats/flat/row_schema.hpp"
#include "formats/input_formats.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/flat_plan.hpp"
#include "plan/pipeline_types.hpp"
#include "runtime/flat/input_survey.hpp"

namespace tidegate {
namespace {

/// Takes each type from `types`, or else from a schema, or else, in a replay, from the values.
class SurveyedTypes final : public InputTypes {
 public:
  SurveyedTypes(const Plan& plan, TypeSearch search, bool trusts_start = false)
      : plan_(plan), search_(search), trusts_start_(trusts_start) {}

  ColumnType field(std::size_t source, const std::string& path) override {
    const std::vector<DeclaredType>& declared = plan_.sources[source].types;
    if (const auto found = std::ranges::find(declared, path, &DeclaredType::field); found != declared.end())
      return *ColumnType::parse(found->type);
    if (path.starts_with("$kafka_")) return ColumnType::of(ColumnType::Kind::varchar);
    Found& found = found_for(source);
    ColumnType type = found.known.field(path);
    if (!type.is_known() && !found.is_whole) found.lacking.insert(path);
    return type;
  }

  ColumnType record(std::size_t source) override {
    Found& found = found_for(source);
    if (found.is_whole) return found.known;
    for (const NamedField& named : plan_.sources[source].fields) {
      if (found.survey.stated.children.empty()) field(source, named.name);
    }
    for (const ColumnType& member : found.survey.seen.children) {
      const bool is_new = found.known.find_member(member.name) == nullptr;
      if (is_new && member.is_known() && search_ != TypeSearch::restart) found.lacking.insert(member.name);
    }
    found.needs_all = true;
    return found.known;
  }

  /// Empty if every type that was asked for is known.
  std::string describe_lacking() const {
    std::string text;
    for (const auto& [number, found] : found_) {
      if (found.lacking.empty() && !(found.needs_all && found.known.children.empty())) continue;
      const SourcePlan& source = plan_.sources[number];
      text += fmt::format("\nAdd this to [sources.{}], {}:\n  {}", source.name,
                          found.survey.seen.children.empty()
                              ? "with any further fields, and correct these guesses"
                              : "and check it, since it is guessed from the first records",
                          types_line(suggestion(source, found)));
    }
    if (text.empty()) return text;
    return fmt::format("{}: a flat output needs the type of each column before its first row, and {}.{}",
                       plan_.file,
                       search_ == TypeSearch::whole_input ? "a pipe can be read only once"
                                                          : "the input has no schema that gives them all",
                       text);
  }

  bool has_seen_records(std::size_t source) { return !found_for(source).survey.seen.children.empty(); }

 private:
  struct Found {
    InputSurvey survey;
    ColumnType known;
    bool is_whole = false;
    bool needs_all = false;
    std::set<std::string> lacking;
  };

  static void apply_types(const SourcePlan& source, const ColumnType& seen, ColumnType& record) {
    // A dot in a CSV file's header is a part of the name.
    const bool is_flat = !source.paths.empty() &&
                         source.format.value_or(format_by_extension(source.paths.front())) == Format::csv;
    for (const auto& [path, type] : source.types) {
      if (is_flat) record.add_member(path, {});
      if (!path.starts_with("$kafka_")) record.declare(path, *ColumnType::parse(type), seen);
    }
  }

  Found& found_for(std::size_t number) {
    if (const auto known = found_.find(number); known != found_.end()) return known->second;
    const SourcePlan& source = plan_.sources[number];
    Found& found = found_[number];
    found.is_whole = search_ == TypeSearch::whole_input && !reads_pipe(source);
    found.survey = found.is_whole ? survey_whole_input(plan_, source) : survey_start_of_input(plan_, source);
    found.known = found.survey.stated;
    ColumnType declared = ColumnType::of(ColumnType::Kind::record);
    apply_types(source, found.survey.seen, declared);
    for (const ColumnType& seen : found.survey.seen.children) {
      const ColumnType* stated = found.known.find_member(seen.name);
      if (stated != nullptr && stated->is_known()) continue;
      if (found.is_whole || trusts_start_) {
        found.known.add_member(seen.name, seen);
      } else if (declared.find_member(seen.name) != nullptr) {
        // What is declared keeps the place that the records give it, as it does in a replay.
        found.known.add_member(seen.name, {});
      }
    }
    apply_types(source, found.survey.seen, found.known);
    std::erase_if(found.known.children, [](const ColumnType& member) { return member.name == "$watermark"; });
    return found;
  }

  static ColumnType suggestion(const SourcePlan& source, const Found& found) {
    ColumnType record = ColumnType::of(ColumnType::Kind::record);
    for (const ColumnType& seen : found.survey.seen.children) {
      if (found.lacking.contains(seen.name)) record.add_member(seen.name, seen);
    }
    apply_types(source, found.survey.seen, record);
    for (const std::string& path : found.lacking) {
      if (record.field(path).is_known()) continue;
      const auto named = std::ranges::find(source.fields, path, &NamedField::name);
      const bool is_number = named != source.fields.end() && named->use == NamedField::Use::number;
      const ColumnType seen = found.survey.seen.field(path);
      record.declare(path, seen.is_known() ? seen : *ColumnType::parse(is_number ? "double" : "varchar"),
                     found.survey.seen);
    }
    if (record.children.empty()) record.add_member("FIELD", {});
    return record;
  }

  const Plan& plan_;
  TypeSearch search_;
  bool trusts_start_;
  std::map<std::size_t, Found> found_;
};

FlatPlan::Landed landed_types(const Plan& plan, std::size_t source, TypeSearch search) {
  // A table can gain columns, so `types` that cover the first records spare a replay one reading of its
  // input.
  const bool tries_start = search == TypeSearch::whole_input && !plan.sources[source].types.empty();
  for (const TypeSearch way : {tries_start ? TypeSearch::first_start : search, search}) {
    SurveyedTypes inputs(plan, way);
    FlatPlan::Landed landed{PipelineTypes(plan, inputs).record(source), inputs.describe_lacking()};
    for (const auto& [name, expression] : plan.sources[source].computed)
      landed.record.add_member(name, PipelineTypes(plan, inputs).field(source, name));
    // A schema may come with the first record.
    if (!inputs.has_seen_records(source)) landed.lacking.clear();
    if (landed.lacking.empty() || way == search) return landed;
  }
  return {};
}

/// Where neither a schema nor `types` tells, the start of the input does, which is the same for every run.
void find_key_types(const Plan& plan, FlatPlan& flat) {
  SurveyedTypes inputs(plan, TypeSearch::restart, /*trusts_start=*/true);
  for (std::size_t number = 0; number < plan.features.size(); ++number) {
    const FeaturePlan& feature = plan.features[number];
    if (!feature.publish || feature.publish->format == PublishFormat::changes) continue;
    for (const std::string& field : published_key_fields(plan, number))
      flat.keys[number].push_back(PipelineTypes(plan, inputs).field(feature.source, field));
  }
}

}  // namespace

std::string types_line(const ColumnType& record) {
  std::vector<std::string> entries;
  for (const auto& [path, type] : record.fields()) {
    if (path.empty()) continue;
    const auto is_bare = [](char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte == '-'; };
    const std::string name = std::ranges::all_of(path, is_bare)
                                 ? path
                                 : absl::StrReplaceAll(json_string(path), {{"\x7F", "\\u007F"}});
    entries.push_back(fmt::format("{} = \"{}\"", name, type.spelling()));
  }
  return fmt::format("types = {{ {} }}", fmt::join(entries, ", "));
}

void find_flat_columns(Plan& plan, TypeSearch search) {
  SurveyedTypes inputs(plan, search);
  FlatPlan flat = plan_flat_outputs(plan, inputs);
  if (const std::string lacking = inputs.describe_lacking(); !lacking.empty()) throw UsageError(lacking);
  for (const auto& table : plan.finalize) {
    if (table->land && table->is_parquet && !flat.landed.contains(*table->land))
      flat.landed[*table->land] = landed_types(plan, *table->land, search);
  }
  find_key_types(plan, flat);
  if (flat.tables.empty() && flat.landed.empty() && flat.keys.empty()) return;
  plan.flat = std::make_shared<const FlatPlan>(std::move(flat));
}

void register_flat_schemas(Plan& plan) {
  if (!plan.flat) return;
  FlatPlan flat = *plan.flat;
  for (auto& [output, table] : flat.tables) {
    if (format_of(plan, output) != OutputFormat::avro) continue;
    const std::string subject = destinations_of(plan)[output].path.substr(topic_prefix.size()) + "-value";
    const std::string schema = avro_schema_of(table.row);
    registry::RegistryClient client(*plan.registry, nullptr);
    table.schema_id = registry::until_answered([&] { return client.register_avro(subject, schema); });
  }
  plan.flat = std::make_shared<const FlatPlan>(std::move(flat));
}

}  // namespace tidegate
