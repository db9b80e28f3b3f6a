#include "storage/deferred_inserts.hpp"
#include "storage/history.hpp"
#include "storage/key_table.hpp"
#include "storage/timeline.hpp"
#include "storage/versions.hpp"

namespace tidegate {
namespace {

/// For aggregates over an append source.
class WindowHistory final : public History {
 public:
  explicit WindowHistory(const FeaturePlan& feature) : aggregator_(feature), forgets_(forgets(feature)) {}

  void prefetch(std::span<const std::uint64_t> hashes) const override {
    table_.prefetch(hashes, [](const Rows& rows) { prefetch_ends(rows.on_time.points()); });
  }

  void add(const RowView& row, const View& horizon) override {
    Rows& rows = table_.find_or_add(row.hash, row.key);
    if (row.stamp.op == Op::folded) {
      Unpacker in(row.payload);
      return folded_of(rows).unpack(in);
    }
    count_added();
    if (row.stamp.visible > row.stamp.time) {
      rows.late.push_back({row.stamp, Payload(row.payload)});
      return;
    }
    if (rows.on_time.full()) prune_timeline(rows, horizon);
    const auto points = rows.on_time.points();
    if (points.size() > Deferred::depth && row.stamp.time < points[points.size() - Deferred::depth].time) {
      deferred_.add(rows.on_time, {row.stamp.time, Payload(row.payload)});
    } else {
      rows.on_time.add(row.stamp.time, row.payload);
    }
  }

  void finish_adding() override { deferred_.flush(); }

  void prune(const Horizon& horizons) override {
    table_.erase_if([&](std::string_view key, Rows& rows) {
      const View horizon = horizons.of(key);
      std::erase_if(rows.late, [&](const Version& row) {
        if (!horizon.sees(row.stamp)) return false;
        deferred_.add(rows.on_time, {row.stamp.time, Payload(row.payload.view())});
        count_forgotten();  // When it became visible is no longer known.
        return true;
      });
      deferred_.flush();
      prune_timeline(rows, horizon);
      rows.on_time.shrink();
      return rows.on_time.points().empty() && rows.late.empty() && !rows.folded;
    });
  }

  EventTime read(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) override {
    Rows* rows = table_.find(hash, key);
    aggregator_.start(rows == nullptr ? nullptr : rows->folded.get());
    if (rows != nullptr) {
      rows->on_time.fold(view.first, view.last, aggregator_);
      for (const Version& row : rows->late) {
        if (row.stamp.time >= view.first && view.sees(row.stamp)) {
          aggregator_.add(row.stamp.time, row.payload.view());
        }
      }
    }
    return aggregator_.finish(out).newest;
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    const Rows* rows = table_.find(hash, key);
    if (rows == nullptr) return {};
    EventTime time = rows->folded ? rows->folded->summary.newest : EventTime::min();
    if (!rows->on_time.points().empty()) time = std::max(time, rows->on_time.points().back().time);
    for (const Version& row : rows->late) time = std::max(time, row.stamp.time);
    return {time};
  }

  void save(const RowVisitor& visit) const override {
    Bytes packed;
    table_.for_each([&](std::string_view key, const Rows& rows) {
      if (rows.folded) {
        packed.clear();
        Packer out(packed);
        rows.folded->pack(out);
        visit({{.op = Op::folded}, 0, key, packed.view()});
      }
      for (const auto& point : rows.on_time.points())
        visit({{point.time, point.time}, 0, key, point.cells.view()});
      for (const Version& row : rows.late) visit({row.stamp, 0, key, row.payload.view()});
    });
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  using Deferred = DeferredInserts<Timeline, Timeline::Point>;
  struct Rows {
    Timeline on_time;
    std::vector<Version> late;  ///< Apart, since a read may cover their time and still not see them.
    std::unique_ptr<FoldedRows> folded;
  };

  FoldedRows& folded_of(Rows& rows) {
    if (!rows.folded) {
      rows.folded = std::make_unique<FoldedRows>(aggregator_.columns().size());
      count_added();
    }
    return *rows.folded;
  }

  void prune_timeline(Rows& rows, const View& horizon) {
    const std::size_t count = rows.on_time.count_up_to(forgets_ ? horizon.first - Duration{1} : horizon.last);
    // Dropping moves the rest and rebuilds their summaries, so wait until that pays.
    if (4 * count < rows.on_time.points().size()) return;
    if (!forgets_) {
      // A folded summary is larger than a few rows.
      constexpr std::size_t worth_folding = 4;
      if (!rows.folded && count < worth_folding) return;
      for (const auto& point : rows.on_time.points().first(count)) {
        folded_of(rows).add(point.time, point.cells.view(), aggregator_.columns());
      }
    }
    rows.on_time.drop_first(count);
    count_dropped(count);
  }

  Aggregator aggregator_;
  bool forgets_;
  KeyTable<Rows> table_;
  Deferred deferred_;
};

}  // namespace

std::unique_ptr<History> make_window_history(const FeaturePlan& feature) {
  return std::make_unique<WindowHistory>(feature);
}

}  // namespace tidegate
