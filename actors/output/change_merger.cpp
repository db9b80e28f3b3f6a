#include "actors/output/change_merger.hpp"

#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "formats/published_key.hpp"
#include "messages/outputs.hpp"
#include "plan/finalize_plan.hpp"
#include "storage/history/row_eraser.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {
namespace {

void append_time(Bytes& out, EventTime time) {
  out.append('"');
  out.commit(write_time(out.room(max_time_length), time));
  out.append('"');
}

void append_slice(Bytes& out, std::string_view slice) {
  out.append(R"(,"slice":")");
  out.append(slice);
  out.append('"');
}

}  // namespace

ChangeMerger::ChangeMerger(const Topology& topology, std::size_t feature, PublishedMarks marks)
    : topology_(topology),
      feature_(feature),
      plan_(topology.plan.features[feature]),
      sliced_(topology.features[feature].sliced),
      progress_(topology.options.task ? shards_as_source_ : topology.plan.sources[plan_.source]),
      is_finalized_(is_partitioned(topology.plan, output::first_feature + feature)),
      marks_(std::move(marks)) {
  if (plan_.publish && plan_.publish->format != PublishFormat::changes) rows_.emplace(topology.plan, feature);
  if (topology.options.task) progress_.advance({.partition = topology.options.shards - 1});
  if (!plan_.publish || !plan_.publish->store) return;
  std::vector<std::string> fields = plan_.key;
  if (sliced_) fields.insert(fields.begin(), topology.plan.sources[plan_.source].slice);
  constexpr std::array<std::string_view, 6> taken{"op", "key", "slice", "time", "revision", "values"};
  for (const std::string& field : fields) {
    const bool is_free = std::find(taken.begin(), taken.end(), field) == taken.end() &&
                         !(plan_.tumble && field == "window_start");
    key_labels_.push_back(is_free ? "," + json_string(field) + ":\"" : "");
  }
}

OutputBatch ChangeMerger::add(ChangeBatch batch) {
  OutputBatch out;
  // In a cluster, changes may have been on their way while their keys were erased.
  if (!batch.changes.empty() && !topology_.options.erasures.empty()) {
    const RowEraser eraser(topology_, topology_.row_set_of(feature_));
    std::erase_if(batch.changes,
                  [&](const ValueChange& change) { return eraser.is_erased_key(change.key, change.time); });
  }
  for (ValueChange& change : batch.changes) {
    if (publishes_at_once(plan_)) {
      write_for_store(change, out);
      continue;
    }
    if (change.revision != Number{}) {
      take_revision(std::move(change));
      continue;
    }
    Queue& queue = slices_[std::string(slice_of(change.key, sliced_))];
    queue.emplace(std::pair(change.time, std::move(change.key)),
                  std::pair(std::move(change.before), std::move(change.after)));
  }
  if (!topology_.options.task && ++shards_reported_[batch.progress] < topology_.options.shards) return out;
  shards_reported_.erase(batch.progress);
  progress_.advance(*batch.progress);
  write_revisions(out);

  for (auto slice = slices_.begin(); slice != slices_.end();) {
    Queue& queue = slice->second;
    const EventTime watermark = progress_.watermark(slice->first);
    PublishedMarks::Mark& mark = marks_.of(slice->first);
    auto next = queue.begin();
    for (; next != queue.end() && view_at(plan_, next->first.first).last < watermark; ++next) {
      write_change(*next, mark, out);
    }
    queue.erase(queue.begin(), next);
    slice = queue.empty() ? slices_.erase(slice) : std::next(slice);
  }
  if (topology_.options.publish_watermarks && plan_.publish && plan_.publish->has_watermarks)
    write_watermarks(out);
  return out;
}

void ChangeMerger::take_revision(ValueChange window) {
  std::pair at{window.time, std::move(window.key)};
  // In a cluster, the window may still wait here for another shard.
  if (const auto slice = slices_.find(slice_of(at.second, sliced_));
      slice != slices_.end() && slice->second.erase(at) > 0)
    window.before.clear();
  if (window.before != window.after)
    revisions_[window.revision].try_emplace(std::move(at), std::move(window.before), std::move(window.after));
}

/// On a node, every shard has sent its revisions by the time that all have reported the same progress.
void ChangeMerger::write_revisions(OutputBatch& out) {
  for (const auto& [revision, windows] : std::exchange(revisions_, {})) {
    Bytes repair;
    append_number(repair, revision);
    for (const Queue::value_type& window : windows) {
      PublishedMarks::Mark unmarked;
      const bool may_repeat = !topology_.options.task && !is_finalized_;
      write_change(window,
                   may_repeat ? marks_.of(slice_of(window.first.second, sliced_), repair.view()) : unmarked,
                   out, repair.view());
    }
  }
}

void ChangeMerger::write_for_store(const ValueChange& change, OutputBatch& out) const {
  const bool deletes = change.after.empty();
  write_record(
      {deletes ? "-D" : "+U", change.time, change.key, deletes ? "null" : std::string_view(change.after)},
      out, change.revision);
}

void ChangeMerger::erase() {
  const RowEraser eraser(topology_, topology_.row_set_of(feature_));
  for (auto& [slice, queue] : slices_)
    absl::erase_if(queue, [&](const auto& change) {
      return eraser.is_erased_key(change.first.second, change.first.first);
    });
  marks_.erase_if([&](std::string_view key) { return eraser.is_erased_key(key, EventTime::min()); });
  unsaved_ = true;
}

void ChangeMerger::hold(const std::string& slice, bool held) {
  if (held) {
    held_.insert(slice);
  } else {
    held_.erase(slice);
  }
}

void ChangeMerger::write_change(const Queue::value_type& change, PublishedMarks::Mark& mark, OutputBatch& out,
                                std::string_view repair) {
  const auto& [time, key] = change.first;
  const auto& [before, after] = change.second;
  const bool is_marked = time == mark.time && key == mark.key;
  if (is_marked ? mark.whole : std::tie(time, key) < std::tie(mark.time, mark.key)) return;
  const bool retracts = plan_.publish && plan_.publish->changelog == Changelog::retract;
  if (before.empty() || (is_finalized_ && !after.empty() && !repair.empty())) {
    // A table's files are rewritten, and then have the line that a backfill would give.
    write_record({"+I", time, key, after, {}, repair}, out);
  } else if (after.empty()) {
    write_record({"-D", time, key, retracts ? std::string_view(before) : "null", before, repair}, out);
  } else {
    if (retracts && !is_marked) write_record({"-U", time, key, before, {}, repair}, out);
    write_record({"+U", time, key, after, before, repair}, out);
  }
  mark = {time, key};
  unsaved_ = true;
}

void ChangeMerger::write_record(const PublishedChange& change, OutputBatch& records, Number revision) const {
  auto [op, time, key, values, before, repair] = change;
  const std::string_view slice = slice_of(key, sliced_);
  if (sliced_ && slice.size() == key.size())
    throw Failure("the state is damaged: a key of `" + plan_.name + "` has no slice");
  OutputBatch::Label label{.key = records.keep(key_without_slice(key, sliced_)),
                           .slice = records.keep(slice),
                           .time = time,
                           .revision = revision,
                           .kind = op == "-U" ? OutputBatch::Kind::retraction : OutputBatch::Kind::plain,
                           .has_slice = sliced_};
  if (rows_) return rows_->write(change, label, records);
  if (is_finalized_ && !repair.empty())
    label.kind = op == "-D" ? OutputBatch::Kind::removal : OutputBatch::Kind::revision;
  Bytes& out = records.open_line();
  out.append(R"({"op":")");
  out.append(op);
  out.append(R"(","key":)");
  append_published_key(out, records.text(label.key));
  if (sliced_) append_slice(out, slice);
  out.append(R"(,"time":)");
  append_time(out, time);
  if (plan_.tumble) {
    out.append(R"(,"window_start":)");
    append_time(out, start_of_window_until(plan_, time));
  }
  if (!repair.empty() && !is_finalized_) {
    out.append(R"(,"repair":)");
    out.append(repair);
  }
  if (revision != Number{}) {
    out.append(R"(,"revision":)");
    append_number(out, revision);
  }
  // A reader of notifications names the key by its own fields.
  for (std::size_t part = 0; part < key_labels_.size(); ++part) {
    const std::string_view text = key.substr(0, key.find(key_separator));
    key.remove_prefix(std::min(key.size(), text.size() + 1));
    if (key_labels_[part].empty()) continue;
    out.append(key_labels_[part]);
    out.append(text);
    out.append('"');
  }
  out.append(R"(,"values":)");
  label.payload = Span::between(records.open_size(), records.open_size() + values.size());
  out.append(values);
  out.append("}\n");
  records.finish_record(label);
}

void ChangeMerger::write_watermarks(OutputBatch& records) {
  Bytes& out = records.open_line();
  const Watermarks now = progress_.watermarks();
  const auto write = [&](EventTime watermark, const std::string* slice) {
    const OutputBatch::Label label{.slice = records.keep(slice == nullptr ? "" : *slice),
                                   .time = watermark,
                                   .kind = OutputBatch::Kind::watermark,
                                   .has_slice = slice != nullptr};
    if (rows_) return rows_->write_watermark(watermark, slice, label, records);
    out.append(R"({"$watermark":)");
    append_time(out, watermark);
    if (slice != nullptr) append_slice(out, *slice);
    out.append("}\n");
    records.finish_record(label);
  };
  if (held_.empty() && now.common().finite() && now.common() > written_.common()) {
    write(now.common(), nullptr);
    written_.advance_all(now.common());
  }
  const std::map<std::string, EventTime> in_order(now.slices().begin(), now.slices().end());
  for (const auto& [slice, watermark] : in_order) {
    if (!watermark.finite() || watermark <= written_.of(slice) || held_.contains(slice)) continue;
    write(watermark, &slice);
    written_.advance(slice, watermark);
  }
}

void ChangeMerger::restore(const SavedState& saved) {
  saved.read(stream::name(stream::published, 1, plan_.name), [&](std::string_view block) {
    for (Unpacker in(block); !in.done(); saved_queue_ = true) {
      const ValueChange change{in.event_time(), std::string(in.text()), std::string(in.text()),
                               std::string(in.text())};
      slices_[std::string(slice_of(change.key, sliced_))].emplace(std::pair(change.time, change.key),
                                                                  std::pair(change.before, change.after));
    }
  });
}

void ChangeMerger::save(Snapshot& snapshot) {
  if (std::exchange(saved_queue_, !slices_.empty()) || saved_queue_) {
    Bytes block;
    Packer out(block);
    for (const auto& [slice, queue] : slices_) {
      for (const auto& [at, values] : queue)
        out.time(at.first).text(at.second).text(values.first).text(values.second);
    }
    snapshot.push_back(replace_stream(stream::name(stream::published, 1, plan_.name), std::move(block)));
  }
  if (!std::exchange(unsaved_, false)) return;
  Bytes block;
  Packer out(block);
  marks_.pack(out);
  snapshot.push_back(replace_stream(stream::name(stream::published, 0, plan_.name), std::move(block)));
}

}  // namespace tidegate
