#include "storage/checkpoint/manifest.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/pack.hpp"
#include "plan/fingerprint.hpp"
#include "plan/history_groups.hpp"

namespace tidegate {
namespace {

template <class Value, class Pack>
void pack_map(Packer& out, const std::map<std::string, Value>& entries, Pack pack) {
  out.count(entries.size());
  for (const auto& [name, value] : entries) {
    out.text(name);
    pack(value);
  }
}

template <class Value, class Unpack>
void unpack_map(Unpacker& in, std::map<std::string, Value>& entries, Unpack unpack) {
  for (auto left = in.count(); left > 0; --left) unpack(entries[std::string(in.text())]);
}

SavedRowSets read_row_sets(const SavedState& saved) {
  SavedRowSets row_sets;
  saved.read(std::string(stream::row_sets), [&](std::string_view block) {
    Unpacker in(block);
    unpack_map(in, row_sets, [&](SavedRowSet& rows) {
      rows.name = in.text();
      for (auto left = in.count(); left > 0; --left) {
        const std::string_view field = in.text();
        const std::uint64_t use = in.count();
        if (use > static_cast<std::uint64_t>(ColumnUse::doubt))
          throw Failure("the state is damaged: a column has an unknown use");
        rows.columns.push_back({std::string(field), static_cast<ColumnUse>(use)});
      }
    });
  });
  return row_sets;
}

}  // namespace

Manifest Manifest::describe(const Plan& plan, const GateOptions& options) {
  Manifest manifest{
      .shards = options.shards, .from = options.from, .to = options.to, .recorded = options.recorded};
  for (const SourcePlan& source : plan.sources)
    manifest.sources[source.name] = {
        {}, source.from ? plan.triggers[*source.from].name : "", source.computed, source.history.until};
  const PlanFingerprints fingerprints = fingerprints_of(plan);
  for (std::size_t index = 0; index < plan.features.size(); ++index) {
    const FeaturePlan& feature = plan.features[index];
    manifest.features[feature.name] = {plan.sources[feature.source].name,
                                       fingerprints.features[index],
                                       fingerprint_of_matches(feature_layout(plan, index).matches),
                                       feature.publish.has_value(),
                                       columns_of(plan, feature),
                                       feature_layout(plan, index).has_table_stage};
  }
  for (std::size_t index = 0; index < plan.triggers.size(); ++index) {
    const TriggerPlan& trigger = plan.triggers[index];
    manifest.triggers[trigger.name] = {plan.sources[trigger.source].name, fingerprints.needs[index]};
    for (const NeedPlan& need : trigger.needs)
      manifest.triggers[trigger.name].features.push_back(plan.features[need.feature].name);
  }
  return manifest;
}

StreamWrite Manifest::write() const {
  Bytes block;
  Packer out(block);
  out.count(number).time(taken_at).flag(stopped).count(shards).time(from).time(to);
  out.flag(recorded).time(clock_start).time(clock);
  pack_map(out, sources, [&](const Source& source) {
    out.count(source.cursors.size());
    for (const std::string& cursor : source.cursors) out.text(cursor);
  });
  pack_map(out, features, [&](const Feature& feature) {
    out.text(feature.source).text(feature.definition).text(feature.matches).flag(feature.published);
  });
  pack_map(out, triggers,
           [&](const Trigger& trigger) { out.text(trigger.source).text(trigger.needs).count(trigger.held); });
  pack_map(out, outputs,
           [&](const Output& output) { out.text(output.path).count(output.size).count(output.tail_hash); });
  out.text(id).flag(has_run_live).flag(has_written_live);
  out.time(date).count(uptime.boot).integer(uptime.elapsed.count());
  pack_map(out, destinations, [&](const std::string& path) { out.text(path); });
  pack_map(out, lateness, [&](const Lateness& source) {
    out.count(source.records).count(source.late).integer(source.greatest_disorder.count());
  });
  return replace_stream(stream, std::move(block));
}

bool Manifest::writes_stores() const {
  return std::ranges::any_of(
      features, [](const auto& feature) { return is_published_to_store(feature.second.definition); });
}

std::optional<Manifest> Manifest::read(const SavedState& saved) {
  std::optional<Manifest> found;
  saved.read(stream, [&](std::string_view block) {
    Unpacker in(block);
    const auto text = [&] { return std::string(in.text()); };
    found = {in.count(),      in.arrival_time(), in.flag(),         in.count(),       in.event_time(),
             in.event_time(), in.flag(),         in.arrival_time(), in.arrival_time()};
    unpack_map(in, found->sources, [&](Source& source) {
      for (auto left = in.count(); left > 0; --left) source.cursors.push_back(text());
    });
    unpack_map(in, found->features, [&](Feature& feature) { feature = {text(), text(), text(), in.flag()}; });
    unpack_map(in, found->triggers, [&](Trigger& trigger) { trigger = {text(), text(), in.count()}; });
    unpack_map(in, found->outputs, [&](Output& output) { output = {text(), in.count(), in.count()}; });
    if (in.done()) return;
    found->id = text();
    found->has_run_live = in.flag();
    found->has_written_live = in.flag();
    found->date = in.arrival_time();
    found->uptime = {in.count(), Duration{in.integer()}};
    unpack_map(in, found->destinations, [&](std::string& path) { path = text(); });
    unpack_map(in, found->lateness, [&](Lateness& source) {
      source = {in.count(), in.count(), Duration{in.integer()}};
    });
  });
  if (found) found->row_sets = read_row_sets(saved);
  return found;
}

StreamWrite write_row_sets(const SavedRowSets& row_sets) {
  Bytes block;
  Packer out(block);
  pack_map(out, row_sets, [&](const SavedRowSet& rows) {
    out.text(rows.name).count(rows.columns.size());
    for (const RowColumn& column : rows.columns)
      out.text(column.field).count(static_cast<std::uint64_t>(column.use));
  });
  return replace_stream(std::string(stream::row_sets), std::move(block));
}

}  // namespace tidegate
