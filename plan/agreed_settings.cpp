#include "plan/agreed_settings.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "base/time_text.hpp"
#include "plan/settings_table.hpp"

namespace tidegate::settings_table {
namespace {

/// Spells each type of setting for people to read, since a refused node prints the differences. An absent
/// setting adds nothing.
class AgreedSettingsWriter {
 public:
  AgreedSettingsWriter(const Plan& plan, AgreedSettings& all, Agreed use = {})
      : plan_(plan), all_(all), target_(use.is_detail ? all.details : all.settings) {}

  template <class Section>
  void add_section(const std::string& prefix, Section& section) {
    for_each_setting<Agreed>(section, [&](std::string_view name, auto& value, Agreed use) {
      AgreedSettingsWriter(plan_, all_, use).add(prefix + std::string(name), value);
    });
  }

 private:
  using Name = const std::string&;

  void add(Name name, std::string_view text) {
    if (!text.empty()) target_[name] = text;
  }
  void add(Name name, std::same_as<char> auto character) {
    if (character != 0) add(name, std::string(1, character));
  }
  void add(Name name, std::same_as<std::int64_t> auto number) { add(name, std::to_string(number)); }
  void add(Name name, std::optional<Duration> span) {
    if (span) add(name, format_duration(*span));
  }
  void add(Name name, EventTime time) {
    if (time.finite()) add(name, format_time(time));
  }
  void add(Name name, Flag flag) { add(name, flag.value ? flag.if_true : flag.if_false); }

  void add_word(Name name, auto choice, const auto& words) {
    add(name, words.at(static_cast<std::size_t>(choice)));
  }
  void add(Name name, std::optional<Format> format) {
    add_word(name, format.value_or(Format::jsonl), format_names);
  }
  void add(Name name, Changelog changelog) { add_word(name, changelog, changelog_names); }
  void add(Name name, Upto upto) {
    if (upto != Upto::instant) add_word(name, upto, upto_names);
  }
  void add(Name name, Until until) { add_word(name, until, until_names); }
  void add(Name name, AggregateFunction function) { add_word(name, function, aggregate_function_names); }
  void add(Name name, StoreLayout layout) { add_word(name, layout, std::array{"hash", "json", "feast"}); }

  void add(Name name, SourceIndex source) { add(name, plan_.sources[source.index].name); }
  void add(Name name, FeatureIndex feature) { add(name, plan_.features[feature.index].name); }
  void add(Name name, TriggerIndex trigger) {
    if (trigger.index) add(name, plan_.triggers[*trigger.index].name);
  }

  void add(Name name, const std::vector<std::string>& texts) {
    add_quoted_if_ambiguous(name, texts);
    add(name, absl::StrJoin(texts, ", "));
  }
  void add(Name name, const std::optional<std::vector<std::string>>& texts) {
    if (texts) add_in_brackets(name, *texts);
  }
  /// For a list that means something even if it is empty.
  void add_in_brackets(Name name, const std::vector<std::string>& texts) {
    add_quoted_if_ambiguous(name, texts);
    add(name, fmt::format("[{}]", absl::StrJoin(texts, ", ")));
  }
  /// Joined by commas, `["a, b"]` and `["a", "b"]` look the same, and so do `[""]` and `[]`. Such a list also
  /// goes into the details, with quotes.
  void add_quoted_if_ambiguous(Name name, const std::vector<std::string>& texts) {
    const auto is_plain = [](const std::string& text) {
      return !text.empty() && text.find(',') == std::string::npos;
    };
    if (std::ranges::all_of(texts, is_plain)) return;
    const auto quote = [](std::string* out, const std::string& text) { *out += json_string(text); };
    all_.details[name] = fmt::format("[{}]", absl::StrJoin(texts, ", ", quote));
  }

  void add(Name name, const decltype(SourcePlan::slices)& slices) {
    for (const auto& [slice, partitions] : slices) add(inner(name, slice), absl::StrJoin(partitions, ", "));
  }
  void add(Name name, const decltype(DebeziumRules::decimals)& decimals) {
    for (const auto& [column, scale] : decimals) add(inner(name, column), std::to_string(scale));
  }
  void add(Name name, const decltype(SourcePlan::computed)& fields) {
    for (const auto& [field, expression] : fields) add(inner(name, field), expression);
  }
  void add(Name name, const std::vector<Condition>& where) {
    for (Condition condition : where) {
      std::ranges::sort(condition.any_of);
      add_in_brackets(inner(name, condition.field), condition.any_of);
    }
  }
  void add(Name name, const Match& match) {
    for (std::size_t pair = 0; pair < match.record_fields.size(); ++pair)
      add(inner(name, match.record_fields[pair]), match.trigger_fields[pair]);
  }
  /// For Feast, each join key is followed by its field and its type.
  void add(Name name, StoreKey key) {
    const StorePlan& store = key.store;
    std::vector<std::string> fields = key.feature.key;
    if (const std::string& slice = plan_.sources[key.feature.source].slice; !slice.empty())
      fields.insert(fields.begin(), slice);
    std::string text;
    for (std::size_t index = 0; index < store.key_texts.size(); ++index) {
      text += absl::StrReplaceAll(store.key_texts[index], {{"{", "{{"}, {"}", "}}"}});
      if (index < store.key_parts.size()) text += fmt::format("{{{}}}", fields.at(store.key_parts[index]));
      if (index < store.entity_types.size()) text += fmt::format(":{};", store.entity_types[index]);
    }
    add(name, text);
  }

  /// The list of names is a setting too: messages between nodes give a section by its index, so order counts.
  template <NamedSection Section>
  void add(Name name, std::vector<Section>& sections) {
    std::vector<std::string> names;
    names.reserve(sections.size());
    for (Section& section : sections) {
      names.push_back(section.name);
      add_section(inner(name, section.name) + '.', section);
    }
    add(name, names);
  }
  void add(Name name, const decltype(Plan::finalize)& shared) {
    std::vector<FinalizePlan> tables;
    tables.reserve(shared.size());
    for (const auto& table : shared) tables.push_back(*table);
    add(name, tables);
  }

  static std::string inner(Name outer, Name name) { return fmt::format("{}.{}", outer, name); }

  const Plan& plan_;
  AgreedSettings& all_;
  SettingsByName& target_;
};

}  // namespace
}  // namespace tidegate::settings_table

namespace tidegate {

AgreedSettings agreed_settings_of(Plan plan) {
  AgreedSettings all;
  settings_table::AgreedSettingsWriter(plan, all).add_section("", plan);
  return all;
}

std::string version_of(const Plan& plan) {
  const AgreedSettings agreed = agreed_settings_of(plan);
  std::string text;
  for (const SettingsByName* settings : {&agreed.settings, &agreed.details}) {
    for (const auto& [name, value] : *settings) {
      if (!name.starts_with("outputs.") && !name.starts_with("kafka."))
        text += json_string(name) + json_string(value);
    }
  }
  return fmt::format("{:012x}", hash_text(text) >> 16U);
}

}  // namespace tidegate
