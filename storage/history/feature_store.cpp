#include "storage/history/feature_store.hpp"

#include "storage/history/row_check.hpp"
#include "storage/history/row_codec.hpp"
#include "storage/history/sliced_history.hpp"

namespace tidegate {

FeatureStore::FeatureStore(const Topology& topology, std::size_t feature, std::size_t shard)
    : source_(topology.plan.sources[topology.plan.features[feature].source]),
      feature_(topology.plan.features[feature]),
      layout_(topology.features[feature]),
      durable_(topology.options.durable),
      journal_(stream::name(stream::rows, shard, feature_.name), shard) {
  const auto make = [this] { return make_history(source_, feature_, layout_); };
  history_ = layout_.sliced ? std::make_unique<SlicedHistory>(make) : make();
}

void FeatureStore::add(const RowView& row) {
  if (durable_ && !journal_.awaits_rewrite()) pack_row(journal_.add_bytes(), row);
  const std::size_t dropped = history_->dropped();
  remember(row);
  if (history_->dropped() != dropped) dropped_before_ = std::max(dropped_before_, horizon_);
}

void FeatureStore::remember(const RowView& row) {
  history_->add(row, views_.of(row.key));
  note(row);
}

void FeatureStore::note(const RowView& row) {
  sweeps_.count_row(row.stamp.visible);
  for_each_notification(row, layout_.notifies, name_,
                        [&](std::string_view name) { notifications_.add(name, row.stamp.time); });
}

void FeatureStore::set_horizon(EventTime horizon) {
  horizon_ = horizon;
  views_.common = view_at(feature_, horizon);
}

void FeatureStore::keep_for_publishing(std::function<EventTime(std::string_view key)> oldest_read) {
  views_.by_key = [this, oldest_read = std::move(oldest_read)](std::string_view key) {
    return view_at(feature_, std::min(horizon_, oldest_read(key)));
  };
}

void FeatureStore::prune_if_due() {
  journal_.review(history_->rows() + notifications_.size());
  // Old versions can go before their row does, but rows that are only folded have to leave the window.
  const bool waits_for_expiry = forgets(feature_) && layout_.shape == HistoryShape::window;
  // Where a key has many rows, a pass may visit them all.
  const std::size_t pass_cost =
      std::max(history_->keys(), layout_.shape == HistoryShape::latest ? 0 : history_->rows() / 2);
  const bool versions_settled =
      sweeps_.due(waits_for_expiry ? views_.common.first - Duration{1} : views_.common.last, pass_cost);
  const bool rows_expired = forgets(feature_) && views_.common.first > swept_through_;
  if (!versions_settled && !rows_expired) return;
  swept_through_ = sweeps_.newest();

  const std::size_t dropped = history_->dropped();
  const std::size_t notifications = notifications_.size();
  history_->prune(views_);
  notifications_.forget_before(horizon_);
  if (history_->dropped() != dropped || notifications_.size() != notifications) {
    dropped_before_ = std::max(dropped_before_, horizon_);
  }
  // With nothing left to expire, the next pass waits for new rows.
  if (views_.common.first > swept_through_) swept_through_ = EventTime::max();
}

void FeatureStore::compact() {
  history_->prune_all(views_);
  notifications_.forget_before(horizon_);
  dropped_before_ = std::max(dropped_before_, horizon_);
  journal_.invalidate();
}

const History& FeatureStore::slice(std::string_view name) const {
  return layout_.sliced ? static_cast<const SlicedHistory&>(*history_).slice(name) : *history_;
}

void FeatureStore::replace_slice(std::string_view name, std::unique_ptr<History> with, EventTime horizon) {
  if (with->dropped() > 0) dropped_before_ = std::max(dropped_before_, horizon);
  const std::string mark = std::string(name) + key_separator;
  if (durable_)
    pack_row(journal_.add(),
             {{.time = dropped_before_, .visible = dropped_before_, .op = Op::horizon}, 0, mark});
  with->save([&](const RowView& row) {
    if (row.stamp.op == Op::truncate) return;
    if (durable_) pack_row(journal_.add(), row);
    note(row);
  });
  if (layout_.sliced) {
    static_cast<SlicedHistory&>(*history_).replace(name, std::move(with));
  } else {
    history_ = std::move(with);
  }
}

void FeatureStore::empty_slice(std::string_view name) {
  if (layout_.sliced) return static_cast<SlicedHistory&>(*history_).replace(name, nullptr);
  history_->finish_adding();
  std::exchange(history_, make_history(source_, feature_, layout_))->save([&](const RowView& row) {
    if (row.stamp.op == Op::truncate) history_->add(row, views_.common);
  });
}

void FeatureStore::save(Snapshot& snapshot) {
  journal_.flush(snapshot, history_->rows() + notifications_.size(), [&] {
    const std::size_t dropped = history_->dropped();
    history_->prune_all(views_);
    if (history_->dropped() != dropped) dropped_before_ = std::max(dropped_before_, horizon_);
    pack_row(journal_.add(), {{.time = dropped_before_, .visible = dropped_before_, .op = Op::horizon}});
    history_->save([&](const RowView& row) { pack_row(journal_.add_bytes(), row); });
    notifications_.for_each([&](std::string_view name, EventTime time) {
      pack_row(journal_.add(), {{.time = time, .visible = time, .op = Op::notification}, 0, name});
    });
  });
}

void FeatureStore::restore(const SavedState& saved, const RowVisitor& visit) {
  RowCheck check(source_, feature_);
  journal_.restore(saved, [&](Unpacker& in) {
    const RowView row = unpack_row(in);
    if (row.stamp.op == Op::horizon) {
      dropped_before_ = row.stamp.time;
      if (!row.key.empty()) empty_slice(slice_of(row.key, true));
    } else if (row.stamp.op == Op::notification) {
      notifications_.add(row.key, row.stamp.time);
    } else {
      check.check_row(row);
      remember(row);
      if (visit) visit(row);
    }
  });
  history_->finish_adding();
}

}  // namespace tidegate
