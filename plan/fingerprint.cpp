#include "plan/fingerprint.hpp"

#include <algorithm>
#include <iterator>
#include <string>

#include "base/keys.hpp"
#include "base/pack.hpp"
#include "plan/computed_fields.hpp"
#include "plan/settings_table.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate::settings_table {
namespace {

/// Packs settings as pairs of a name and a text. An absent setting adds nothing.
class Fingerprint {
 public:
  void add(std::string_view name, std::string_view value) {
    if (!value.empty()) Packer(bytes_).text(name).text(value);
  }
  void add(std::string_view name, const std::vector<std::string>& values) {
    for (const std::string& value : values) Packer(bytes_).text(name).text(value);
  }
  void add_number(std::string_view name, std::int64_t number) { add(name, std::to_string(number)); }

  std::string bytes() const { return std::string(bytes_.view()); }

 private:
  Bytes bytes_;
};

/// Spells each type of setting for a fingerprint.
class FingerprintWriter {
 public:
  template <class Section>
  static std::string fingerprint_of(Section& section, Plan& plan) {
    FingerprintWriter writer(plan);
    writer.add_section(section);
    writer.add_computed(plan.sources[section.source], writer.fields_read_by(section));
    return writer.out_.bytes();
  }

 private:
  explicit FingerprintWriter(Plan& plan) : plan_(plan) {}

  template <class Section>
  void add_section(Section& section) {
    for_each_setting<Fingerprinted>(section, [this](std::string_view name, auto& value, Fingerprinted use) {
      this->add(use.name.empty() ? name : use.name, value);
    });
  }

  /// Adds only the computed fields that these names read, so that changing another one rebuilds nothing here.
  void add_computed(const SourcePlan& source, const std::vector<std::string>& names) {
    for (const std::string& entry : entries_read_by(source, names)) {
      out_.add("computed", entry);
      out_.add("as", source.computed.at(entry));
    }
  }
  std::vector<std::string> fields_read_by(const FeaturePlan& feature) const {
    const SourcePlan& source = plan_.sources[feature.source];
    std::vector<std::string> names = fields_of_rows(source, feature);
    names.push_back(source.time);
    for (const TriggerPlan& trigger : plan_.triggers) {
      for (const NeedPlan& need : trigger.needs) {
        if (plan_.features[need.feature].name == feature.name)
          names.insert(names.end(), need.match.record_fields.begin(), need.match.record_fields.end());
      }
    }
    return names;
  }
  static std::vector<std::string> fields_read_by(const TriggerPlan& trigger) {
    std::vector<std::string> names;
    for (const NeedPlan& need : trigger.needs) {
      names.push_back(need.slice);
      names.insert(names.end(), need.key.begin(), need.key.end());
      names.insert(names.end(), need.match.trigger_fields.begin(), need.match.trigger_fields.end());
    }
    return names;
  }

  void add(std::string_view name, const std::string& text) { out_.add(name, text); }
  void add(std::string_view name, const std::vector<std::string>& texts) { out_.add(name, texts); }
  void add(std::string_view name, std::optional<Duration> span) {
    if (span) out_.add_number(name, span->count());
  }
  void add(std::string_view name, EventTime time) {
    if (time.finite()) out_.add_number(name, time.nanos);
  }

  void add(std::string_view name, std::same_as<char> auto character) {
    if (character != 0) out_.add_number(name, character);
  }
  template <class Enum>
    requires std::is_enum_v<Enum>
  void add(std::string_view name, Enum choice) {
    out_.add_number(name, static_cast<int>(choice));
  }
  void add(std::string_view name, Upto upto) {
    if (upto != Upto::instant) out_.add_number(name, static_cast<int>(upto));
  }
  /// The same records give the same rows in every format but Debezium's.
  void add(std::string_view name, std::optional<Format> format) {
    out_.add_number(name, format == Format::debezium ? 1 : 0);
  }
  template <class Section>
  void add(std::string_view name, Presence<Section> presence) {
    if (presence.section) out_.add(name, presence.word);
  }
  void add(std::string_view name, const std::optional<std::vector<std::string>>& values) {
    out_.add_number("all_fields", values ? 0 : 1);
    if (values) out_.add(name, *values);
  }
  void add(std::string_view name, const decltype(DebeziumRules::decimals)& decimals) {
    for (const auto& [column, scale] : decimals) {
      out_.add(name, column);
      out_.add_number("scale", scale);
    }
  }
  /// The conditions and their values are sorted, since their order means nothing.
  void add(std::string_view name, std::vector<Condition> where) {
    std::ranges::sort(where, {}, &Condition::field);
    for (Condition& condition : where) {
      std::ranges::sort(condition.any_of);
      out_.add(name, condition.field);
      out_.add("equals", condition.any_of);
    }
  }
  void add(std::string_view name, const Match& match) {
    out_.add(name, match.record_fields);
    out_.add("to", match.trigger_fields);
  }
  void add(std::string_view /*name*/, SourceIndex source) { add_section(plan_.sources[source.index]); }
  void add(std::string_view name, FeatureIndex feature) {
    out_.add(name, fingerprint_of(plan_.features[feature.index], plan_));
  }
  /// All that decides the records of a source that is made from a trigger. It takes in other fingerprints,
  /// and so is kept short by a hash.
  void add(std::string_view name, TriggerIndex from) {
    if (!from.index) return;
    TriggerPlan& trigger = plan_.triggers[*from.index];
    FingerprintWriter records(plan_);
    records.add("trigger", trigger.name);
    records.add("source", SourceIndex{trigger.source});
    records.add("where", trigger.where);
    records.add("id", trigger.id);
    records.add("dedup", trigger.dedup);
    for (NeedPlan& need : trigger.needs) {
      records.add_section(need);
      records.add("max_age", need.max_age);
      records.add("default", need.default_json);
    }
    const SourcePlan& parent = plan_.sources[trigger.source];
    TriggerPlan without_rules = trigger;
    without_rules.rules.clear();
    std::vector<std::string> read = TriggerProgram(plan_, without_rules).fields;
    std::ranges::move(fields_read_by(trigger), std::back_inserter(read));
    for (const Condition& condition : trigger.where) read.push_back(condition.field);
    read.insert(read.end(), {trigger.id, parent.time, parent.slice});
    records.add_computed(parent, read);
    std::vector<DerivedValue> derive = trigger.derive;
    std::ranges::sort(derive, {}, &DerivedValue::name);
    for (const DerivedValue& derived : derive) records.add(derived.name, derived.expression);
    out_.add(name, std::to_string(hash_text(records.out_.bytes())));
  }

  template <NamedSection Section>
  void add(std::string_view /*name*/, std::vector<Section>& sections) {
    for (Section& section : sections) add_section(section);
  }

  Plan& plan_;
  Fingerprint out_;
};

}  // namespace
}  // namespace tidegate::settings_table

namespace tidegate {

PlanFingerprints fingerprints_of(Plan plan) {
  using settings_table::FingerprintWriter;
  PlanFingerprints all;
  all.features.reserve(plan.features.size());
  for (FeaturePlan& feature : plan.features)
    all.features.push_back(FingerprintWriter::fingerprint_of(feature, plan));
  all.needs.reserve(plan.triggers.size());
  for (TriggerPlan& trigger : plan.triggers)
    all.needs.push_back(FingerprintWriter::fingerprint_of(trigger, plan));
  return all;
}

std::string fingerprint_of_matches(const std::vector<std::vector<std::string>>& matches) {
  settings_table::Fingerprint fingerprint;
  for (const std::vector<std::string>& fields : matches) {
    fingerprint.add("match", "of");
    fingerprint.add("field", fields);
  }
  return fingerprint.bytes();
}

FeaturePlan stored_values_of(std::string_view feature_fingerprint) {
  FeaturePlan feature;
  for (Unpacker in(feature_fingerprint); !in.done();) {
    const std::string_view name = in.text();
    const std::string_view value = in.text();
    if (name == "store" && value == "read") feature.store.emplace();
    if (name == "all_fields" && value == "0") feature.values.emplace();
    if (name == "values" && feature.values) feature.values->emplace_back(value);
    if (name == "aggregate") feature.aggregates.push_back({std::string(value)});
    if (feature.aggregates.empty() || value.empty()) continue;
    if (name == "fold")
      feature.aggregates.back().function = static_cast<AggregateFunction>(value.front() - '0');
    if (name == "field") feature.aggregates.back().field = value;
  }
  return feature;
}

bool has_history_until(std::string_view feature_fingerprint, EventTime until) {
  settings_table::Fingerprint setting;
  setting.add_number("history.until", until.nanos);
  return feature_fingerprint.find(setting.bytes()) != std::string_view::npos;
}

bool is_published_to_store(std::string_view feature_fingerprint) {
  settings_table::Fingerprint setting;
  setting.add("store", "written");
  return feature_fingerprint.find(setting.bytes()) != std::string_view::npos;
}

}  // namespace tidegate
