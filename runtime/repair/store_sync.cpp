#include "runtime/repair/store_sync.hpp"

namespace tidegate {

StoreSync::StoreSync(const Topology& topology, std::size_t feature)
    : number_(feature),
      feature_(topology.plan.features[feature]),
      shape_(topology.features[feature].shape),
      records_(topology, feature, {}) {}

void StoreSync::add_keys(const History& history) {
  history.save([&](const RowView& row) { add_key_of(row); });
}

void StoreSync::add_key_of(const RowView& row) {
  if (row.stamp.op == Op::truncate) {
    truncated_ = std::max(truncated_, row.stamp.time);
  } else if (known_.emplace(row.key).second) {
    keys_.emplace_back(row.key);
  }
}

/// The value that `changes_for_store` gives for the key's newest row, or that the change feed gives for its
/// last closed window.
StoreSync::ExpectedValue StoreSync::expected_value(const std::string& key, History& history,
                                                   const CurrentSlice& current) const {
  const std::uint64_t hash = hash_text(key);
  const Stamp newest = history.newest(hash, key);
  ExpectedValue wanted{{.key = key}};
  if (!newest.time.finite()) return wanted;
  EventTime time = std::max(newest.time, truncated_);
  View view = view_at(feature_, shape_ == HistoryShape::latest ? time : std::max(time, current.horizon));
  view.visible_by = EventTime::max();
  if (feature_.tumble) {
    time = std::min(tumbling_window(feature_, newest.time).end,
                    tumbling_window(feature_, current.watermark).start);
    view = view_at(feature_, time);
  }
  // An expired value is not compared, because one view may have pruned it and the other not yet.
  if ((feature_.tumble ? view.first : time) < view_at(feature_, current.horizon).first) return wanted;
  Bytes values;
  const bool has_rows = history.read_json(number_, hash, key, view, values).finite();
  if (feature_.tumble && !has_rows) return wanted;
  wanted.value = {time,
                  key,
                  {},
                  std::string(has_rows ? values.view() : ""),
                  newest.time == time ? newest.revision : Number{}};
  wanted.exact =
      shape_ == HistoryShape::latest || feature_.tumble || !forgets(feature_) || time >= current.horizon;
  return wanted;
}

StoreSync::Counts StoreSync::step(StoreWriter& store, const CurrentSlice& current, bool writes) {
  constexpr std::size_t keys_at_once = 256;
  const std::size_t left = keys_.size() - std::min(keys_.size(), keys_at_once);
  std::vector<std::pair<ExpectedValue, ExpectedValue>> values;  // Now, and in the replaced view.
  std::vector<ValueChange> changes;
  OutputBatch wanted;
  for (std::size_t index = left; index < keys_.size(); ++index) {
    const std::string& key = keys_[index];
    ExpectedValue now = expected_value(key, current.history(key), current);
    ExpectedValue before =
        current.replaced != nullptr ? expected_value(key, current.replaced->history_of(key), current) : now;
    if (!now.value.time.finite() && !before.value.time.finite()) continue;
    const ValueChange removal{before.value.time, key, {}, {}, before.value.revision};
    records_.write_for_store(changes.emplace_back(now.value.time.finite() ? now.value : removal), wanted);
    values.emplace_back(std::move(now), std::move(before));
  }

  Counts counts;
  OutputBatch to_write;
  OutputBatch to_notify;
  std::vector<StoreWriter::Withdrawal> withdrawals;
  const std::vector<StoreWriter::ComparedValue> stored =
      wanted.empty() ? std::vector<StoreWriter::ComparedValue>() : store.compare(wanted);
  for (std::size_t index = 0; index < stored.size(); ++index) {
    const StoreWriter::ComparedValue& held = stored[index];
    const auto& [now, before] = values[index];
    const std::string version = version_text(now.value.time, now.value.revision);
    const bool is_gone = !now.value.time.finite();
    const bool is_trusted = !now.exact && held.version == version && now.value.after == before.value.after &&
                            !all_stale_ && !stale_keys_.contains(now.value.key);
    if (held.is_absent ? now.value.after.empty() : (held.is_same && !is_gone) || is_trusted) {
      if (all_stale_ && held.is_same) records_.write_for_store(changes[index], to_notify);
      continue;
    }
    const bool is_guarded = is_gone || held.version > version;
    if (held.is_wrong_type ||
        (is_guarded && held.version != version_text(before.value.time, before.value.revision))) {
      ++counts.kept;
      continue;
    }
    ++counts.differing;
    if (is_guarded) withdrawals.push_back({now.value.key, held.version, is_gone});
    records_.write_for_store(changes[index], is_gone ? to_notify : to_write);
  }
  if (writes) {
    store.withdraw(withdrawals);
    if (!to_write.empty()) store.write(std::move(to_write));
    if (!to_notify.empty()) store.notify(std::move(to_notify));
  }
  keys_.resize(left);
  return counts;
}

}  // namespace tidegate
