#include "storage/history/slice_replacement.hpp"

#include <algorithm>

#include "base/keys.hpp"
#include "storage/history/row_eraser.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {
namespace {

/// The longest that a row of these features can wait to leave a window.
Duration longest_stay(const Topology& topology, const RowSet& rows) {
  Duration longest{0};
  for (const std::size_t number : rows.features) {
    const FeaturePlan& feature = topology.plan.features[number];
    // A local day may be longer than its `tumble`.
    longest = std::max({longest, feature.window.value_or(longest), feature.ttl.value_or(longest),
                        2 * feature.tumble.value_or(Duration{0})});
    for (const Aggregate& aggregate : feature.aggregates)
      longest = std::max(longest, aggregate.window.value_or(longest));
  }
  return longest;
}

std::uint64_t digest_with_stamp(const RowView& row) {
  const Stamp& stamp = row.stamp;
  std::uint64_t digest = static_cast<std::uint64_t>(stamp.time.nanos) * 31 +
                         static_cast<std::uint64_t>(stamp.visible.nanos) * 17 +
                         static_cast<std::uint64_t>(stamp.op) * 2 + (stamp.foreign ? 1 : 0);
  for (const std::string_view part : {row.identity, row.payload, row.matches})
    digest = XXH3_64bits_withSeed(part.data(), part.size(), digest);
  return digest;
}

/// The two may have pruned their old rows differently, so those count only by the values that they give.
TextSet changed_keys(const Topology& topology, const RowSet& rows, History& outgoing, History& incoming,
                     EventTime horizon, EventTime published) {
  const EventTime last = published - Duration{1};
  const EventTime matters_from = std::min(horizon, last) - longest_stay(topology, rows) - Duration{1};
  TextMap<std::uint64_t> balances;
  for (const History* side : {&outgoing, &incoming}) {
    side->save([&](const RowView& row) {
      if (row.stamp.op == Op::truncate) return;
      const std::uint64_t digest = row.stamp.visible >= matters_from ? digest_with_stamp(row) : 0;
      balances[row.key] += side == &outgoing ? digest : -digest;
    });
  }
  Bytes before, after;
  const auto has_other_value = [&](const std::string& key, std::size_t feature) {
    const FeaturePlan& plan = topology.plan.features[feature];
    if (!plan.publish || plan.tumble || !last.finite()) return false;
    before.clear();
    after.clear();
    return outgoing.read_json(feature, hash_text(key), key, view_at(plan, last), before) !=
               incoming.read_json(feature, hash_text(key), key, view_at(plan, last), after) ||
           before.view() != after.view();
  };
  TextSet keys;
  for (const auto& [key, balance] : balances) {
    if (balance != 0 || std::ranges::any_of(rows.features, std::bind_front(has_other_value, std::cref(key))))
      keys.insert(key);
  }
  return keys;
}

}  // namespace

SliceReplacement::SliceReplacement(const Topology& topology, const RowSet& row_set, History& outgoing,
                                   History& incoming, EventTime horizon, EventTime published) {
  RowEraser eraser(topology, row_set);
  if (eraser.applies()) history = make_history(topology, row_set);
  incoming.save([&](RowView row) {
    if (history && eraser.apply(row) == RowEraser::Outcome::dropped) return;
    if (history) history->add(row, {});
    if (row.stamp.op != Op::truncate && topology.options.durable) rows.add(row);
  });
  if (history) history->finish_adding();
  const auto has_feed = [&](std::size_t feature) {
    return topology.plan.features[feature].publish && !publishes_at_once(topology.plan.features[feature]);
  };
  if (row_set.layout.notifies || !row_set.layout.matches.empty() ||
      std::ranges::any_of(row_set.features, has_feed))
    changed = changed_keys(topology, row_set, outgoing, history ? *history : incoming, horizon, published);
}

}  // namespace tidegate
