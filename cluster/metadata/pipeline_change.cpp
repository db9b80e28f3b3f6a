#include "cluster/metadata/pipeline_change.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "messages/admin_response.hpp"
#include "plan/finalize_plan.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::cluster {
namespace {

template <class Part>
std::uint64_t place_of(const std::string& name, std::size_t index, const std::vector<Part>& before) {
  const auto known = std::ranges::find(before, name, &Part::name);
  return known == before.end() ? index : known->place;
}

TaskLayout::Part rows_of(const TaskLayout& before, const Topology& topology, std::size_t feature,
                         std::size_t number) {
  const RowSet& rows = topology.row_set_of(feature);
  const bool is_kept = topology.options.saved_row_sets.contains(topology.plan.features[feature].name);
  const auto known = std::ranges::find(before.features, rows.name, [](const TaskLayout::Feature& old) {
    return old.rows.name.substr(0, old.rows.name.rfind('@'));
  });
  if (is_kept && known != before.features.end()) return known->rows;
  return {fmt::format("{}@{}", rows.name, number), rows.features.front()};
}

/// `topology` is that of version `number`, with the row sets that it keeps in its options.
TaskLayout next_layout(const TaskLayout& before, const Topology& topology, std::size_t number) {
  const Plan& plan = topology.plan;
  TaskLayout layout;
  for (const SourcePlan& source : plan.sources)
    layout.sources.push_back({source.name, place_of(source.name, layout.sources.size(), before.sources)});
  for (const auto& table : plan.finalize)
    layout.tables.push_back({table->name, place_of(table->name, layout.tables.size(), before.tables)});
  for (const FeaturePlan& feature : plan.features) {
    const std::size_t index = layout.features.size();
    layout.features.push_back({feature.name, place_of(feature.name, index, before.features),
                               rows_of(before, topology, index, number),
                               plan.sources[feature.source].from.has_value()});
  }
  return layout;
}

class ManifestBlocks final : public SavedState {
 public:
  explicit ManifestBlocks(const TaskManifest& task) : task_(task) {}

  void read(const std::string& name, const std::function<void(std::string_view)>& visit) const override {
    visit(name == Manifest::stream ? task_.manifest : task_.row_sets);
  }

 private:
  const TaskManifest& task_;
};

}  // namespace

std::vector<TaskLayout> layouts_of(const std::vector<PipelineChange>& changes) {
  std::vector<TaskLayout> layouts;
  for (const PipelineChange& change : changes)
    layouts.insert(layouts.end(), change.layouts.begin(), change.layouts.end());
  return layouts;
}

Manifest joined_manifest(const std::vector<TaskManifest>& tasks) {
  Manifest all = Manifest::read(ManifestBlocks(tasks.front())).value_or(Manifest{});
  for (const TaskManifest& task : std::span(tasks).subspan(1)) {
    const Manifest one = Manifest::read(ManifestBlocks(task)).value_or(Manifest{});
    for (const auto& [name, trigger] : one.triggers) all.triggers[name].held += trigger.held;
    // A task has cursors only for its own partitions.
    for (const auto& [name, source] : one.sources) {
      std::vector<std::string>& cursors = all.sources[name].cursors;
      cursors.resize(std::max(cursors.size(), source.cursors.size()));
      for (std::size_t number = 0; number < source.cursors.size(); ++number)
        cursors[number] = std::max(cursors[number], source.cursors[number]);
    }
  }
  for (auto& [name, source] : all.sources)
    source.cursors.erase(std::ranges::find(source.cursors, ""), source.cursors.end());
  return all;
}

PipelineChange next_change(const std::vector<PipelineChange>& earlier, const Plan& running,
                           const Plan& wanted, const Manifest& saved, const Redeployment& redeployment,
                           bool shares_rows) {
  PipelineChange change{.number = earlier.size() + 1, .version = wanted.version};
  const auto topology_of = [&](const Plan& plan, const SavedRowSets& kept) {
    return Topology(plan, {.shards = saved.shards, .saved_row_sets = kept, .shares_rows = shares_rows});
  };
  // In a cluster that has never been changed, each place is an index.
  const TaskLayout before = earlier.empty() ? next_layout({}, topology_of(running, saved.row_sets), 0)
                                            : earlier.back().layouts.back();
  if (earlier.empty()) change.layouts.push_back(before);
  change.layouts.push_back(
      next_layout(before, topology_of(wanted, redeployment.kept_row_sets()), change.number));
  return change;
}

}  // namespace tidegate::cluster
