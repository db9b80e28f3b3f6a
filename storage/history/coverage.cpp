#include "storage/history/coverage.hpp"

namespace tidegate {

Coverage::Coverage(const Topology& topology, std::size_t row_set, Extent extent)
    : topology_(topology),
      row_set_(topology.row_sets[row_set]),
      shape_(row_set_.layout.shape),
      extent_(extent) {}

Coverage::Age Coverage::age_of(const RowView& row) const {
  if (row.stamp.op != Op::folded) return {row.stamp.time, has_versions() ? row.stamp.revision : Number{}};
  const std::unique_ptr<History> alone = make_window_history(topology_, row_set_);
  alone->add(row, {});
  alone->finish_adding();
  return {alone->newest(row.hash, row.key).time, {}};
}

void Coverage::note(const RowView& row, std::string_view record) {
  if (row.stamp.op == Op::truncate) return;
  const std::string_view name = entity_of(row);
  const Age age = age_of(row);
  Entity& entity = entities_[name];
  entity.first = std::min(entity.first, age.first);
  first_ = std::min(first_, age.first);
  newest_ = std::max(newest_, age.first);
  if (extent_ == Extent::partial) {
    Number& revision = moments_.try_emplace({hash_text(name), age.first.nanos}, age.second).first->second;
    revision = std::max(revision, age.second);
  }
  if (age > entity.newest) {
    entity.newest = age;
    entity.values.reset();
    if (has_versions()) duplicates_.erase(name);
  }
  if (shape_ == HistoryShape::window && !record.empty() && !records_.insert(hash_text(record)).second)
    duplicates_[name] = row.key;
  // In a retract changelog, versions of one time replace each other on purpose.
  if (!has_versions() || age != entity.newest || !is_standing(row.stamp) || row.stamp.digest != 0) return;
  const std::uint64_t values = hash_text(row.payload) ^ row.hash;
  if (std::exchange(entity.values, values).value_or(values) != values) duplicates_[name] = row.key;
}

bool Coverage::replaces(const Entity& entity, const RowView& live) const {
  const Age age = age_of(live);
  if (age > entity.newest) return false;
  if (extent_ == Extent::log) return true;
  // An export may give only each row's last version, but it cannot give a part of the rows of a period.
  if (extent_ == Extent::period) return age.first >= (has_versions() ? entity.first : first_);
  const auto moment = moments_.find({hash_text(entity_of(live)), age.first.nanos});
  return moment != moments_.end() && moment->second >= age.second;
}

bool Coverage::replaces(const RowView& row) const {
  const auto entity = entities_.find(entity_of(row));
  return entity != entities_.end() && replaces(entity->second, row);
}

/// Rows that were folded into one cannot be taken apart, so the replay must cover all of them or none.
TextSet Coverage::find_unmergeable(const PackedRows& live) const {
  TextSet keys;
  live.for_each([&](const RowView& row) {
    const auto entity = row.stamp.op == Op::folded ? entities_.find(row.key) : entities_.end();
    if (entity == entities_.end()) return;
    const Age age = age_of(row);
    if (extent_ == Extent::partial ? age.first >= entity->second.first : age > entity->second.newest)
      keys.emplace(row.key);
  });
  return keys;
}

std::uint64_t Coverage::count_missing(const PackedRows& live, EventTime counts_from) const {
  if (extent_ == Extent::partial) return 0;
  struct Absent {
    EventTime first = EventTime::max();
    Age newest;
    bool stands = false;
  };
  TextMap<Absent> absent;

  live.for_each([&](const RowView& row) {
    if (row.stamp.op == Op::truncate) counts_from = std::max(counts_from, row.stamp.time);
    if (row.stamp.op == Op::truncate || !topology_.has_key(row.hash) || entities_.contains(entity_of(row)))
      return;
    Absent& entity = absent[entity_of(row)];
    const Age age = age_of(row);
    const bool stands = is_standing(row.stamp) || row.stamp.op == Op::folded;
    if (age >= entity.newest) entity.stands = stands || (entity.stands && age == entity.newest);
    entity = {std::min(entity.first, age.first), std::max(entity.newest, age), entity.stands};
  });
  return std::ranges::count_if(absent, [&](const auto& named) {
    const Absent& entity = named.second;
    return entity.stands && entity.newest.first >= counts_from &&
           (extent_ == Extent::log || entity.first <= newest_);
  });
}

Coverage::Outcome Coverage::merge(const PackedRows& live, SliceView& view, SliceView blank) const {
  const TextSet unmergeable = find_unmergeable(live);
  if (!unmergeable.empty()) {
    view.save().for_each([&](const RowView& row) {
      if (!unmergeable.contains(row.key)) blank.add(row);
    });
    view = std::move(blank);
  }
  // In a cluster, only a table stage has all the versions of a row that moves between keys.
  const auto is_counted_here = [&](const RowView& row) {
    return row_set_.layout.has_table_stage
               ? topology_.runs_shard(topology_.task_of_table_stage(row_set_.features.front()))
               : topology_.has_key(row.hash);
  };
  TextSet kept;
  PackedRows staying;
  live.for_each([&](const RowView& row) {
    const auto entity = row.stamp.op == Op::truncate ? entities_.end() : entities_.find(entity_of(row));
    if (entity != entities_.end() && !unmergeable.contains(row.key)) {
      if (replaces(entity->second, row)) return;
      if (is_counted_here(row) && age_of(row) > entity->second.newest) kept.insert(entity->first);
    }
    staying.add(row);
  });
  view.add_saved(staying);
  return {kept.size(), unmergeable.size()};
}

}  // namespace tidegate
