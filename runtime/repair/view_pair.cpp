#include "runtime/repair/view_pair.hpp"

#include <algorithm>
#include <utility>

#include "runtime/repair/view_comparison.hpp"

namespace tidegate {

std::vector<FeatureReport> ViewPair::stage(SliceReplay::Result& result) {
  std::vector<FeatureReport> reports;
  duplicate_keys_.clear();
  for (SliceReplay::Staged& staged : result.features) {
    reports.push_back(std::move(staged.report));
    duplicate_keys_.push_back(std::move(staged.duplicate_keys));
  }
  // The tap has been filling during the whole replay, so its rows are added beside the node.
  std::vector<std::pair<PackedRows, EventTime>> tapped;
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index)
    stores_.note_held_back(
        index,
        tapped.emplace_back(live_.take_tapped_rows(index), live_.kept_from(index, live_.published_until()))
            .first);
  std::shared_ptr<ExportFilter> exports;
  host_.run_beside([&] {
    exports = std::make_shared<ExportFilter>(scope_, std::move(result.exports));
    for (std::size_t index = 0; index < tapped.size(); ++index) {
      result.views[index].set_horizon(tapped[index].second);
      result.views[index].add_all(exports->without_repeats(index, std::move(tapped[index].first)));
    }
  });
  views_.stage(std::move(result.views), std::move(exports));
  const std::vector<std::vector<std::string>> differing = differing_table_rows();
  for (std::size_t index = 0; index < differing.size(); ++index) {
    if (const RowTable* table = live_.parts(index).table)
      views_.add_later_deletes(index, *table, differing[index], request_.replace.value_or(TimeSpan{}));
  }
  live_.serve_standby(views_.standby(), differing);
  return compare(std::move(reports));
}

void ViewPair::restore(const RepairRecord& record, const SavedState& saved, bool same_features) {
  views_.restore(record, saved, same_features);
  live_.set_filter(views_.live_filter());
  live_.serve_standby(views_.standby(), {});
  if (!views_.standby().empty()) live_.set_tap(true);
  duplicate_keys_.resize(scope_.features.size());
}

std::vector<SliceView> ViewPair::drop_standby(Snapshot prepared) {
  // The table stages point into the view, so they let go of it first.
  live_.serve_standby({}, {});
  return views_.drop_standby(std::move(prepared));
}

void ViewPair::step(ArrivalTime now) {
  // Each checkpoint also takes the tapped rows, but a node without state has no checkpoints.
  if (views_.standby().empty() || now < catch_up_due_) return;
  catch_up_due_ = now + std::chrono::seconds{1};
  host_.drain();
  catch_up();
  if (!views_.wants_copy()) return;
  views_.lend();
  std::vector<Bytes> copy;
  host_.run_beside([&] { copy = views_.copy_standby(); });
  views_.take_back(std::move(copy));
}

void ViewPair::catch_up() {
  for (std::size_t index = 0; index < views_.standby().size(); ++index) {
    PackedRows rows = live_.take_tapped_rows(index);
    if (live_.is_isolated()) stores_.note_held_back(index, rows);
    views_.add_to_standby(index, std::move(rows), live_.kept_from(index, live_.published_until()));
  }
}

ViewPair::LaterRows ViewPair::with_live_copy(const std::function<void(LiveCopy&)>& work) {
  host_.drain();
  catch_up();
  std::vector<EventTime> horizons;
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index)
    horizons.push_back(live_.horizon(index, live_.watermark()));
  views_.lend();
  LaterRows later{live_.with_copy([&](std::vector<PackedRows> rows) {
    LiveCopy copy{std::move(rows), {}, horizons};
    for (const PackedRows& saved : copy.rows)
      copy.view.emplace_back(scope_.blank_view(copy.view.size())).add_saved(saved);
    work(copy);
  })};
  catch_up();
  later.standby = views_.take_back();
  return later;
}

std::vector<KeyComparison> ViewPair::compare_with(const LiveCopy& copy,
                                                  std::vector<FeatureReport>& reports) const {
  std::vector<KeyComparison> differences;
  for (std::size_t index = 0; index < std::min(reports.size(), scope_.features.size()); ++index) {
    reports[index] =
        compare_feature(scope_, copy.view, views_.standby(), index, copy.horizons[scope_.rows_of(index)],
                        reports[index], duplicate_keys_[index], request_, differences);
  }
  return differences;
}

std::vector<FeatureReport> ViewPair::compare(std::vector<FeatureReport> reports) {
  std::vector<KeyComparison> differences;
  with_live_copy([&](const LiveCopy& copy) { differences = compare_with(copy, reports); });
  host_.free_beside(std::exchange(differences_, std::move(differences)));
  return reports;
}

void ViewPair::compare_restored(const std::vector<FeatureReport>& reports) {
  if (host_.topology.options.task) live_.serve_standby(views_.standby(), differing_table_rows());
  compare(reports);
}

std::vector<std::vector<std::string>> ViewPair::differing_table_rows() {
  std::vector<std::vector<std::string>> rows(scope_.row_sets.size());
  const auto has_table = [](const SliceView& view) { return view.table() != nullptr; };
  if (std::ranges::none_of(views_.standby(), has_table)) return rows;
  with_live_copy([&](const LiveCopy& copy) {
    for (std::size_t index = 0; index < rows.size(); ++index) {
      if (has_table(copy.view[index]))
        rows[index] = copy.view[index].table()->differing_rows(*views_.standby()[index].table());
    }
  });
  return rows;
}

ViewPair::Exchange ViewPair::prepare_exchange(std::vector<FeatureReport>& reports, bool is_swap) {
  Exchange prepared;
  const EventTime published = live_.published_until();
  const auto records = is_swap && request_.replace ? views_.last_standby_export() : nullptr;
  std::optional<std::vector<KeyComparison>> differences = std::exchange(differences_, std::nullopt);
  prepared.later = with_live_copy([&](LiveCopy& copy) {
    differences = compare_with(copy, reports);
    for (std::size_t index = 0; index < copy.view.size(); ++index)
      prepared.row_sets.emplace_back(scope_, index, copy.view[index], views_.standby()[index],
                                     copy.horizons[index], published);
    if (records) prepared.landed = LandedExport(scope_, *records);
    prepared.views =
        views_.prepare_exchange(std::move(copy.view), copy.rows, is_swap && !host_.topology.options.task);
  });
  differences_ = std::move(differences);
  return prepared;
}

void ViewPair::exchange(Exchange& prepared) {
  prepared.spent = views_.exchange(std::move(prepared.views), prepared.later.live);
  std::vector<std::vector<std::string>> differing;
  for (std::size_t index = 0; index < prepared.row_sets.size(); ++index) {
    RowSetExchange& rows = prepared.row_sets[index];
    rows.add_later(scope_, index, prepared.later.live[index], prepared.later.standby[index]);
    live_.replace(index, prepared.spent[index], rows, live_.published_until());
    differing.push_back(std::move(rows.table_rows));
  }
  live_.set_filter(views_.live_filter());
  live_.serve_standby(views_.standby(), differing);
  for (std::size_t next = 0; differences_ && next < differences_->size(); ++next) {
    KeyComparison& key = (*differences_)[next];
    std::swap(key.live, key.other);
    std::swap(key.live_time, key.other_time);
  }
}

}  // namespace tidegate
