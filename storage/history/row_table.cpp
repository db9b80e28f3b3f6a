#include "storage/history/row_table.hpp"

#include "storage/history/row_check.hpp"
#include "storage/history/row_eraser.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate {
namespace {

std::string_view owner_of(const Version& version) {
  return version.payload.view().substr(0, version.payload.view().find(match_separator));
}

std::string_view values_of(const Version& version) {
  return version.payload.view().substr(owner_of(version).size() + 1);
}

bool has_owner(const absl::InlinedVector<SmallBytes<24>, 1>& owners, std::string_view key) {
  return std::ranges::any_of(owners, [&](const auto& owner) { return owner.view() == key; });
}

void add_owner(absl::InlinedVector<SmallBytes<24>, 1>& owners, const Version& version) {
  if (is_standing(version.stamp) && !has_owner(owners, owner_of(version)))
    owners.emplace_back(owner_of(version));
}

void send(const RowView& row, std::vector<RowBatch>& shards) {
  shards[shard_of(row.hash, shards.size())].add(row);
}

void send_foreign(Stamp stamp, std::string_view identity, std::string_view key,
                  std::vector<RowBatch>& shards) {
  stamp.foreign = true;
  stamp.unfilled = false;
  send({stamp, hash_text(key), key, {}, identity}, shards);
}

}  // namespace

RowTable::RowTable(const Topology& topology, std::size_t row_set)
    : topology_(topology),
      row_set_(topology.row_sets[row_set]),
      keeps_values_(topology.plan.sources[row_set_.source].format == Format::debezium),
      progress_(topology.plan.sources[row_set_.source]),
      journal_(RowJournal::of_table_stage, 0, row_set_.name) {}

std::vector<RowBatch> RowTable::route(const RowBatch& batch) {
  std::vector<RowBatch> shards(topology_.options.shards);
  const std::optional<RowBatch> rest = without_erased(topology_, batch, &RowEraser::apply_to_tracked);
  std::exchange(untold_, {}).for_each([&](const RowView& row) { send(row, shards); });
  (rest ? *rest : batch).for_each([&](const RowView& row) { route_row(row, shards); });
  for (RowBatch& shard : shards) {
    shard.row_set = batch.row_set;
    shard.progress = batch.progress;
    shard.horizon = batch.horizon;
    shard.credit = batch.credit;
  }
  progress_.advance(*batch.progress);
  if (sweeps_.due(batch.horizon, table_.size())) prune(batch.horizon);
  return shards;
}

const Version* RowTable::remember(const RowView& row, TrackedRow& tracked) {
  const Version* added = tracked.versions.add(row.stamp, row.payload);
  if (added == nullptr) return nullptr;
  ++versions_;
  sweeps_.count_rows(1, row.stamp.visible);
  add_owner(tracked.owners, *added);
  return added;
}

void RowTable::route_row(RowView row, std::vector<RowBatch>& shards) {
  if (row.stamp.op == Op::truncate) {
    for (RowBatch& shard : shards) shard.add(row);
    return;
  }
  TrackedRow& tracked = table_.find_or_add(hash_text(row.identity), row.identity);
  std::string filled;
  if (row.stamp.unfilled) {
    const auto all = tracked.versions.all();
    const auto earlier = std::find_if(all.rbegin(), all.rend(), [&](const Version& version) {
      return VersionOrder::logged_before(version.stamp, row.stamp);
    });
    filled = fill_unchanged(row.payload, earlier == all.rend() ? "" : values_of(*earlier),
                            row_set_.layout.is_whole_value);
    row.payload = filled;
    row.stamp.unfilled = false;
  }
  stored_.assign(row.key).append(1, match_separator).append(keeps_values_ ? row.payload : "");
  const RowView stored{row.stamp, 0, row.identity, stored_};
  if (remember(stored, tracked) == nullptr) return;
  if (topology_.options.durable) journal_.add(stored);

  const bool owned = is_standing(row.stamp);
  for (const auto& owner : tracked.owners) {
    if (!owned || owner.view() != row.key) send_foreign(row.stamp, row.identity, owner.view(), shards);
  }
  if (const TrackedRow* theirs =
          other_ != nullptr ? other_->table_.find(hash_text(row.identity), row.identity) : nullptr) {
    for (const auto& owner : theirs->owners) {
      if (!has_owner(tracked.owners, owner.view()))
        send_foreign(row.stamp, row.identity, owner.view(), shards);
    }
  }
  if (!owned) return;
  send(row, shards);
  // The key may never have heard of the versions that rival this one, or have dropped them.
  const auto all = tracked.versions.all();
  for (auto rival = all.rbegin(); rival != all.rend() && rival->stamp.time >= row.stamp.time; ++rival) {
    if (!is_standing(rival->stamp) || owner_of(*rival) != row.key) {
      send_foreign(rival->stamp, row.identity, row.key, shards);
    }
  }
}

void RowTable::prune(EventTime horizon) {
  const bool sliced = row_set_.layout.sliced;
  Duration corrected{0};
  for (const std::size_t feature : row_set_.features)
    corrected = std::max(corrected, correction_window(topology_, topology_.plan.features[feature]));
  table_.erase_if([&](std::string_view identity, TrackedRow& tracked) {
    // A published feature is read at every change, so what the watermark has not passed must stay too.
    const EventTime watermark = progress_.watermark(slice_of(identity, sliced));
    View view = oldest_view(topology_.plan, row_set_, std::min(horizon, watermark - corrected - Duration{1}));
    // A placeholder may still ask for the values of a row that has expired.
    if (keeps_values_) view.first = EventTime::min();
    if (const std::size_t dropped = tracked.versions.prune(view); dropped > 0) {
      versions_ -= dropped;
      tracked.versions.shrink();
      tracked.owners.clear();
      for (const Version& version : tracked.versions.all()) add_owner(tracked.owners, version);
    }
    return tracked.versions.all().empty();
  });
}

void RowTable::forget(TrackedRow& tracked) {
  versions_ -= tracked.versions.all().size();
  tracked = TrackedRow();
}

void RowTable::erase() {
  RowEraser eraser(topology_, row_set_);
  if (!eraser.applies()) return;
  table_.erase_if([&](std::string_view identity, TrackedRow& tracked) {
    std::vector<std::pair<Stamp, std::string>> rest;
    for (const Version& version : tracked.versions.all()) {
      RowView row{version.stamp, 0, owner_of(version), values_of(version), identity};
      if (eraser.apply_to_tracked(row) != RowEraser::Outcome::dropped)
        rest.emplace_back(row.stamp, std::string(row.key).append(1, match_separator).append(row.payload));
    }
    forget(tracked);
    for (const auto& [stamp, payload] : rest) remember({stamp, 0, identity, payload}, tracked);
    return rest.empty();
  });
  journal_.invalidate();
}

std::vector<std::string> RowTable::differing_rows(const RowTable& other) const {
  const auto is_same = [](const Version& one, const Version& two) {
    return one.stamp.time == two.stamp.time && one.stamp.partition == two.stamp.partition &&
           one.stamp.position == two.stamp.position && is_standing(one.stamp) == is_standing(two.stamp) &&
           (!is_standing(one.stamp) || one.payload.view() == two.payload.view());
  };
  std::vector<std::string> rows;
  table_.for_each([&](std::string_view identity, const TrackedRow& own) {
    const TrackedRow* theirs = other.table_.find(hash_text(identity), identity);
    if (theirs == nullptr || !std::ranges::equal(own.versions.all(), theirs->versions.all(), is_same))
      rows.emplace_back(identity);
  });
  other.table_.for_each([&](std::string_view identity, const TrackedRow& /*theirs*/) {
    if (table_.find(hash_text(identity), identity) == nullptr) rows.emplace_back(identity);
  });
  return rows;
}

void RowTable::adopt(const RowTable& other, std::span<const std::string> rows) {
  const bool durable = topology_.options.durable;
  for (const std::string& identity : rows) {
    forget(table_.find_or_add(hash_text(identity), identity));
    if (durable) journal_.add({{.op = Op::horizon}, 0, identity});
  }
  other.for_each_of(rows, [&](std::string_view identity, const TrackedRow& theirs) {
    TrackedRow& tracked = table_.find_or_add(hash_text(identity), identity);
    for (const Version& version : theirs.versions.all()) {
      const RowView stored{version.stamp, 0, identity, version.payload.view()};
      remember(stored, tracked);
      if (durable) journal_.add(stored);
    }
  });
}

void RowTable::also_serve(const RowTable* other, std::span<const std::string> rows) {
  other_ = other;
  if (other == nullptr) return;
  other->for_each_of(rows, [&](std::string_view identity, const TrackedRow& theirs) {
    const TrackedRow* tracked = table_.find(hash_text(identity), identity);
    if (tracked == nullptr) return;
    for (const Version& version : theirs.versions.all()) {
      Stamp stamp = version.stamp;
      const auto is_same = [&](const Version& own) {
        return own.stamp.partition == stamp.partition && own.stamp.position == stamp.position &&
               own.stamp.op == stamp.op && own.payload.view().starts_with(owner_of(version));
      };
      if (std::ranges::none_of(tracked->versions.all(), is_same)) continue;
      stamp.foreign = true;
      for (const auto& owner : theirs.owners) {
        if (!has_owner(tracked->owners, owner.view()))
          untold_.add(RowView{stamp, hash_text(owner.view()), owner.view(), {}, identity});
      }
    }
  });
}

void RowTable::add_versions_of_other_tasks(const Topology& live, std::optional<std::string_view> slice,
                                           PackedRows& rows) const {
  if (!live.options.task) return;
  table_.for_each([&](std::string_view identity, const TrackedRow& tracked) {
    if (slice && slice_of(identity, row_set_.layout.sliced) != slice) return;
    for (const Version& version : tracked.versions.all()) {
      const RowView row{version.stamp, hash_text(owner_of(version)), owner_of(version), values_of(version),
                        identity};
      if (!live.has_key(row.hash)) rows.add(row);
    }
  });
}

void RowTable::for_each_later_delete(const RowTable& other, std::span<const std::string> rows,
                                     const std::function<void(const RowView&)>& visit) const {
  other.for_each_of(rows, [&](std::string_view identity, const TrackedRow& theirs) {
    const TrackedRow* tracked = table_.find(hash_text(identity), identity);
    if (tracked == nullptr || theirs.versions.all().empty()) return;
    const Stamp known = theirs.versions.all().back().stamp;
    for (const Version& version : tracked->versions.all()) {
      const Stamp stamp = version.stamp;
      if (is_standing(stamp) || VersionOrder::tied(known, stamp) || VersionOrder::logged_before(stamp, known))
        continue;
      visit({stamp, hash_text(owner_of(version)), owner_of(version), values_of(version), identity});
    }
  });
}

void RowTable::save(Snapshot& snapshot) {
  journal_.flush(snapshot, versions_, [&](const RowJournal::Visitor& visit) {
    table_.for_each_in_order([&](std::uint64_t hash, std::string_view identity, const TrackedRow& tracked) {
      for (const Version& version : tracked.versions.all())
        visit({version.stamp, hash, identity, version.payload.view()});
    });
  });
}

void RowTable::restore(const SavedState& saved) {
  RowCheck check(topology_, row_set_);
  journal_.restore(saved, [&](const RowView& row) {
    TrackedRow& tracked = table_.find_or_add(row.hash, row.key);
    if (row.stamp.op == Op::horizon) return forget(tracked);
    check.check_tracked(row);
    remember(row, tracked);
  });
}

}  // namespace tidegate
