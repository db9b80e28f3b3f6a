#include "plan/derived_sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/did_you_mean.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "plan/expression/expression.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {
namespace {

/// Where a setting's value is, or else the deepest table on its path that exists.
FileLocation place_of_setting(const Setting& root, std::initializer_list<std::string_view> path) {
  const Setting* at = &root;
  for (const std::string_view name : path) {
    const Setting* next = at->find(name);
    if (next == nullptr) return at->name_location;
    at = next;
  }
  return at->location;
}

/// Follows each `from` by the names in the file, since features and triggers can only be read once their
/// sources are complete.
class Lineage {
 public:
  Lineage(const Setting& root, Plan& plan, FileErrors& errors)
      : root_(root), plan_(plan), errors_(errors), parents_(plan.sources.size()) {}

  void resolve() {
    for (std::size_t source = 0; source < plan_.sources.size(); ++source) find_parent(source);
    for (std::size_t source = 0; source < plan_.sources.size(); ++source) {
      std::size_t top = source;
      // A cycle has no root. It is reported once the triggers have been read.
      for (std::size_t steps = 0; steps < parents_.size(); ++steps) top = parents_[top].value_or(top);
      if (!parents_[top] && top != source) inherit(plan_.sources[top], plan_.sources[source]);
    }
  }

 private:
  void find_parent(std::size_t source) {
    const Setting* from = root_.find("sources")->items[source].find("from");
    if (from == nullptr || from->kind != Setting::Kind::text) return;
    const Setting* triggers = root_.find("triggers");
    const auto names = triggers == nullptr ? std::vector<std::string_view>() : names_of(triggers->items);
    const auto found = std::ranges::find(names, from->text);
    if (triggers == nullptr || found == names.end()) {
      return errors_.add(
          from->location, fmt::format("unknown trigger `{}`", from->text),
          names.empty() ? "`from` names a [triggers.NAME] table" : did_you_mean(from->text, names));
    }
    const auto trigger = static_cast<std::size_t>(found - names.begin());
    plan_.sources[source].from = trigger;
    const Setting* name = triggers->items[trigger].find("source");
    if (name == nullptr) return;
    const auto parent = std::ranges::find(plan_.sources, name->text, &SourcePlan::name);
    if (parent != plan_.sources.end()) parents_[source] = parent - plan_.sources.begin();
  }

  /// `time` is not inherited, since each record comes with the time of its trigger.
  static void inherit(const SourcePlan& root, SourcePlan& source) {
    source.format = root.format == Format::debezium ? Format::debezium : Format::jsonl;
    source.debezium.decimals = root.debezium.decimals;
    source.time_rules = root.time_rules;
    source.out_of_order = root.out_of_order;
    source.max_ahead = root.max_ahead;
    source.idle_after = root.idle_after;
    source.slice = root.slice;
    source.slices = root.slices;
    source.complete_from = root.complete_from;
    source.accepts_start = root.accepts_start;
    source.complete_until = root.complete_until;
    source.follow = root.follow;
    source.history.until = root.history.until;
  }

  const Setting& root_;
  Plan& plan_;
  FileErrors& errors_;
  std::vector<std::optional<std::size_t>> parents_;
};

/// The steps by which `source` rests on `wanted`; empty if it does not.
std::string way_to_source(const Plan& plan, std::size_t source, std::size_t wanted, std::vector<bool>& seen) {
  const auto& from = plan.sources[source].from;
  if (!from || seen[source]) return {};
  seen[source] = true;
  const TriggerPlan& trigger = plan.triggers[*from];
  const auto way_through = [&](std::size_t next, const std::string& step) {
    const std::string rest = next == wanted ? std::string() : way_to_source(plan, next, wanted, seen);
    if (next != wanted && rest.empty()) return std::string();
    return fmt::format("`{}` is made from `{}`, which {} `{}`{}{}", plan.sources[source].name, trigger.name,
                       step, plan.sources[next].name, rest.empty() ? "" : ", and ", rest);
  };
  std::string way = way_through(trigger.source, "reads");
  for (const NeedPlan& need : trigger.needs) {
    const FeaturePlan& feature = plan.features[need.feature];
    if (way.empty()) way = way_through(feature.source, fmt::format("needs `{}` of", feature.name));
  }
  return way;
}

void refuse_source_cycles(const Setting& root, const Plan& plan, FileErrors& errors) {
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    std::vector<bool> seen(plan.sources.size());
    const std::string way = way_to_source(plan, source, source, seen);
    if (way.empty()) continue;
    return errors.add(place_of_setting(root, {"sources", plan.sources[source].name, "from"}),
                      "this `from` makes a cycle: " + way,
                      "derive the value in one trigger, and read its aggregate in another");
  }
}

bool derives_field(const TriggerPlan& trigger, std::string_view field) {
  return std::ranges::any_of(trigger.derive, [&](const DerivedValue& derived) {
    return field.substr(0, field.find('.')) == derived.name || field == derived.name;
  });
}

/// An event is as it was read, so the parent's `fields` are computed again from it.
void inherit_computed_fields(const Setting& root, Plan& plan, SourcePlan& source, const TriggerPlan& trigger,
                             FileErrors& errors) {
  const SourcePlan& parent = plan.sources[trigger.source];
  const auto refuse = [&](const std::string& field, std::string_view use) {
    errors.add(place_of_setting(root, {"sources", source.name, "from"}),
               fmt::format("`{}` would replace `{}`, which {}", source.name, field, use),
               "give the new value a name of its own");
  };
  if (!source.slice.empty() &&
      (derives_field(trigger, source.slice) || source.computed.contains(source.slice)))
    refuse(source.slice, "is the slice of its records");
  for (const auto& [name, text] : parent.computed) {
    if (derives_field(trigger, name) || !source.computed.emplace(name, text).second) continue;
    const Expression expression(text, parent.time_rules);
    for (const Reference& read : expression.references()) {
      if (read.kind == Reference::Kind::field && derives_field(trigger, read.name))
        refuse(read.name, fmt::format("the field `{}` of `{}` is computed from", name, parent.name));
    }
  }
}

/// These rest on the order of a partition's records, and those of a derived source come as they are decided.
void refuse_uses_of_order(const Setting& root, const Plan& plan, FileErrors& errors) {
  for (const TriggerPlan& trigger : plan.triggers) {
    const auto& from = plan.sources[trigger.source].from;
    if (!from || !trigger.dedup) continue;
    errors.add(place_of_setting(root, {"triggers", trigger.name, "dedup"}),
               fmt::format("`dedup` needs the order of a log, and `{}` is made from a trigger",
                           plan.sources[trigger.source].name),
               fmt::format("set it on `{}`, which then passes no repeat on", plan.triggers[*from].name));
  }
  for (const auto& table : plan.finalize) {
    if (table->reads_snapshots()) continue;
    for (const std::size_t source : sources_behind(plan, *table)) {
      if (!plan.sources[source].from) continue;
      errors.add(place_of_setting(root, {"finalize", table->name,
                                         table->source ? "source"
                                         : table->land ? "land"
                                                       : "output"}),
                 fmt::format("`{}` is made from a trigger, so what comes of its records cannot be finalized",
                             plan.sources[source].name),
                 "use it only for features that other sources' triggers need");
    }
  }
}

}  // namespace

void resolve_derived_sources(const Setting& root, Plan& plan, FileErrors& errors) {
  Lineage(root, plan, errors).resolve();
}

void complete_derived_sources(const Setting& root, Plan& plan, FileErrors& errors) {
  refuse_source_cycles(root, plan, errors);
  errors.throw_if_any();
  for (std::size_t top = 0; top < plan.sources.size(); ++top) {
    if (plan.sources[top].from) continue;
    for (const std::size_t number : descendants_of(plan, top)) {
      SourcePlan& source = plan.sources[number];
      inherit_computed_fields(root, plan, source, plan.triggers[source.from.value_or(0)], errors);
    }
  }
  refuse_uses_of_order(root, plan, errors);
  errors.throw_if_any();
}

void pass_named_fields_to_roots(Plan& plan) {
  for (const SourcePlan& source : plan.sources) {
    if (!source.from) continue;
    for (const NamedField& field : source.fields) {
      const SourcePlan* at = &source;
      while (at->from && !derives_field(plan.triggers[*at->from], field.name))
        at = &plan.sources[plan.triggers[*at->from].source];
      if (at->from) continue;
      auto& named = plan.sources[static_cast<std::size_t>(at - plan.sources.data())].fields;
      const auto known = std::ranges::find(named, field.name, &NamedField::name);
      NamedField& merged = known == named.end() ? named.emplace_back(field) : *known;
      merged.use = std::max(merged.use, field.use);
      merged.is_boolean |= field.is_boolean;
    }
  }
}

}  // namespace tidegate
