#include "runtime/upgrade/upgrade.hpp"

#include <map>

#include "plan/fingerprint.hpp"
#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/view_stream.hpp"
#include "storage/checkpoint/manifest.hpp"
#include "storage/history/packed_rows.hpp"
#include "storage/upgrade/format1_rows.hpp"

namespace tidegate {
namespace {

/// Only rows differ between the formats. Each feature becomes a row set of its own, under its own name, and
/// each of its journals becomes a log.
class Upgrade {
 public:
  Upgrade(const SavedState& saved, const Manifest& manifest) : saved_(saved) {
    for (const auto& [name, feature] : manifest.features)
      features_[name] = stored_values_of(feature.definition);
  }

  void upgrade_stream(const std::string& name) {
    const auto [kind, owner] = stream::split(name);
    if (kind == "rows" || kind == "table") upgrade_journal(name, kind == "table", std::string(owner));
    if (kind == repair_stream && name != stream::name(kind, 0, owner)) upgrade_view(name, std::string(owner));
  }

  Snapshot finish() {
    SavedRowSets row_sets;
    for (const auto& [name, feature] : features_) row_sets[name] = {name, Format1Rows(feature).columns()};
    writes_.push_back(write_row_sets(row_sets));
    return std::move(writes_);
  }

 private:
  void upgrade_journal(const std::string& name, bool is_table, const std::string& feature) {
    writes_.push_back({name, true});
    if (!features_.contains(feature)) return;
    Format1Rows old(features_.at(feature));
    PackedRows rows;
    saved_.read(name, [&](std::string_view block) {
      for (Unpacker in(block); !in.done();) rows.add(is_table ? old.next_tracked(in) : old.next(in));
    });
    writes_.push_back(
        {std::string(is_table ? stream::table_log : stream::rows_log) + name.substr(name.find('/')), true,
         rows.take_blocks()});
  }

  /// A view's blocks name their feature by its place among the source's, which is now that of its row set.
  void upgrade_view(const std::string& name, const std::string& source) {
    const std::vector<FeaturePlan> features = repaired_features(source);
    StreamWrite write{name, true};
    saved_.read(name, [&](std::string_view block) {
      Unpacker in(block);
      const std::size_t index = in.count();
      const bool is_saved = in.flag();
      if (index >= features.size())
        throw Failure("the state is damaged: a repair has rows of an unknown feature");
      Format1Rows old(features[index]);
      PackedRows rows;
      for (Unpacker packed(in.text()); !packed.done();) rows.add(old.next(packed));
      add_view_blocks(write.blocks, index, is_saved, rows);
    });
    writes_.push_back(std::move(write));
  }

  /// Reads what `SourceRepairs::describe_features` wrote.
  std::vector<FeaturePlan> repaired_features(const std::string& source) const {
    const SourceRepairs repairs = SourceRepairs::read(saved_, source);
    std::vector<FeaturePlan> features;
    for (Unpacker in(repairs.definitions); !in.done(); in.text(), in.flag()) {
      in.text();
      features.push_back(stored_values_of(in.text()));
    }
    return features;
  }

  const SavedState& saved_;
  std::map<std::string, FeaturePlan> features_;
  Snapshot writes_;
};

}  // namespace

void stage_upgrade(SnapshotStore& store) {
  store.stage({});
  // The streams decide, and not the file's number: a task's new copy may have been filled from an old log.
  bool is_current = false;
  store.read(std::string(stream::row_sets), [&](std::string_view /*block*/) { is_current = true; });
  if (is_current) return;
  const std::optional<Manifest> manifest = Manifest::read(store);
  if (!manifest) return;
  Upgrade upgrade(store, *manifest);
  for (const auto& [name, size] : store.streams()) upgrade.upgrade_stream(name);
  store.stage(upgrade.finish());
}

}  // namespace tidegate
