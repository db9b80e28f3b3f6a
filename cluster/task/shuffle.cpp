#include "cluster/task/shuffle.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "actors/correct/saved_codes.hpp"
#include "base/failure.hpp"
#include "storage/history/row_check.hpp"
#include "storage/upgrade/format1_rows.hpp"

namespace tidegate::cluster {
namespace {

// The kinds of section. The numbers are part of the wire format.
constexpr std::uint64_t shard_rows = 0;
constexpr std::uint64_t table_rows = 1;
constexpr std::uint64_t value_changes = 2;
constexpr std::size_t kinds = 3;
/// This is added to the kind if a LogExtent follows the section's progress. Wire format 1 had no extents.
constexpr std::uint64_t with_extent = kinds;
/// This is added instead from wire format 3 on, where rows are one block, as state format 2 has them.
constexpr std::uint64_t with_typed_rows = 2 * kinds;

/// A section with this code has released answers, and no progress.
constexpr std::uint64_t released_answers = 3 * kinds;

/// A note with this name has the sender's Activity. No table can have the name.
constexpr std::string_view activity_note = "$activity";

/// The progress of a source that is made from a trigger has more to it.
bool is_of_derived_source(const Topology& topology, std::size_t feature) {
  return topology.plan.sources[topology.plan.features[feature].source].from.has_value();
}

/// Whether this task runs the actor that a section of this kind is for.
bool has_receiver(const Topology& topology, std::size_t feature, std::size_t kind) {
  if (kind == shard_rows) return true;
  if (kind == table_rows)
    return topology.features[feature].has_table_stage &&
           topology.runs_shard(topology.task_of_table_stage(feature));
  return topology.plan.features[feature].publish && topology.runs_shard(topology.task_of_publisher(feature));
}

/// The feature that a section is for, as the sender's version of the pipeline numbers it.
class SentFeature {
 public:
  SentFeature(const Topology& topology, std::size_t version, Unpacker& in)
      : topology_(topology),
        layout_(version < topology.options.version() ? &topology.options.layouts[version] : nullptr),
        number_(WireCodec::unpack_index(
            in, layout_ != nullptr ? layout_->features.size() : topology.features.size())) {}

  bool is_old() const { return layout_ != nullptr; }
  bool is_derived() const {
    return is_old() ? layout_->features[number_].is_derived : is_of_derived_source(topology_, number_);
  }

  /// The present number of the same feature or, for `rows`, of any that has the same ones. Nothing if they
  /// have been rebuilt or dropped since.
  std::optional<std::size_t> present(bool rows) const {
    if (!is_old()) return number_;
    const TaskLayout::Feature& sent = layout_->features[number_];
    const std::vector<TaskLayout::Feature>& features = topology_.options.layouts.back().features;
    const auto found = std::ranges::find_if(features, [&](const TaskLayout::Feature& feature) {
      return feature.rows.name == sent.rows.name && (rows || feature.name == sent.name);
    });
    return found == features.end() ? std::nullopt
                                   : std::optional(static_cast<std::size_t>(found - features.begin()));
  }

 private:
  const Topology& topology_;
  const TaskLayout* layout_;
  std::size_t number_;
};

/// A need is sent as its trigger's name and its own, since those outlast a change of the pipeline.
std::optional<RemoteMessage> read_released(const Topology& topology, std::optional<std::size_t> feature,
                                           Unpacker& in) {
  ReleasedAnswers released;
  for (auto left = in.count(); left > 0; --left) {
    const std::string_view trigger = in.text();
    const std::string_view name = in.text();
    const auto need = std::ranges::find_if(topology.needs, [&](const Need& known) {
      return known.plan->feature == feature && known.plan->name == name &&
             topology.plan.triggers[known.trigger].name == trigger;
    });
    ReleasedAnswer answer{
        static_cast<std::uint32_t>(need - topology.needs.begin()),
        std::string(in.text()),
        in.count(),
        in.position(),
        in.event_time(),
        std::string(in.text()),
        unpack_wait(in),
        in.event_time(),
        {unpack_status(in, /*may_be_unmet=*/false), in.event_time(), std::string(in.text())}};
    if (need != topology.needs.end()) released.answers.push_back(std::move(answer));
  }
  if (!feature || topology.plan.outputs.corrections.empty()) return std::nullopt;
  return RemoteMessage{topology.options.task.value_or(0), *feature, std::move(released)};
}

/// Rows are checked because histories trust what they are given, and anyone who can write to the inbox may
/// have made these.
/// `gaps` is null unless the rows are of an earlier version, which may have had fewer columns.
void read_rows(const Topology& topology, std::size_t feature, bool is_typed, Unpacker& in, RowBatch& batch,
               RowGaps* gaps) {
  const FeaturePlan& plan = topology.plan.features[feature];
  batch.row_set = topology.features[feature].row_set;
  std::optional<RowCheck> check;
  Bytes spare;
  const auto add = [&](RowView row) {
    const RowSet& rows = topology.row_sets[batch.row_set];
    if (gaps != nullptr && has_cells(rows, row))
      row.payload = gaps->fill(row.payload, row.stamp.time, rows.columns, spare);
    // Only a snapshot holds the other kinds.
    if (row.stamp.op > Op::truncate)
      throw Failure(fmt::format("a row of `{}` is of an unknown kind", plan.name));
    if (!check) check.emplace(topology, topology.row_set_of(feature));
    check->check_row(row);
    batch.add(row);
  };
  if (is_typed) return for_each_row(in.text(), add);
  Format1Rows old(plan);
  for (auto left = in.count(); left > 0; --left) add(old.next(in));
}

/// Nothing for one that the present version of the pipeline has no use for.
std::optional<RemoteMessage> read_section(const WireCodec& codec, ShuffleBatch& into, Unpacker& in,
                                          ArrivalTime started) {
  if (in.take_mark()) {
    if (const std::string_view table = in.text(); table != activity_note) {
      into.notes.push_back({std::string(table), std::string(in.text())});
    } else {
      into.progress.activity = static_cast<Activity>(
          WireCodec::unpack_index(in, static_cast<std::size_t>(Activity::starting) + 1));
    }
    return std::nullopt;
  }
  const SentFeature sent(codec.topology(), into.version, in);
  const std::size_t code = WireCodec::unpack_index(in, released_answers + 1);
  if (code == released_answers) return read_released(codec.topology(), sent.present(/*rows=*/false), in);
  const std::size_t kind = code % kinds;
  const std::optional<std::size_t> feature = sent.present(/*rows=*/kind != value_changes);
  const bool is_wanted = feature && has_receiver(codec.topology(), *feature, kind);
  if (!is_wanted && !sent.is_old()) throw Failure("it is for a stage that this task does not run");
  RemoteMessage remote{.task = codec.topology().options.task.value_or(0), .feature = feature.value_or(0)};
  const auto progress = std::make_shared<Progress>(codec.unpack_progress(in));
  if (code >= with_extent) progress->extent = LogExtent::unpack(in);
  if (sent.is_derived()) codec.unpack_derived(in, *progress);
  if (progress->reader.held_through < started) progress->reader.held_through = ArrivalTime::min();
  if (progress->reader.read_through < started) progress->reader.read_through = ArrivalTime::min();
  if (kind == value_changes) {
    auto& batch = remote.message.emplace<ChangeBatch>();
    batch.progress = progress;
    for (auto left = in.count(); left > 0; --left) batch.changes.push_back(WireCodec::unpack_change(in));
    return is_wanted ? std::optional(std::move(remote)) : std::nullopt;
  }
  if (!is_wanted) {
    in.text();
    return std::nullopt;
  }
  RowBatch& batch =
      kind == table_rows ? remote.message.emplace<TableRows>() : remote.message.emplace<RowBatch>();
  batch.progress = progress;
  RowGaps* const gaps =
      sent.is_old() ? &into.gaps[codec.topology().features[remote.feature].row_set] : nullptr;
  read_rows(codec.topology(), remote.feature, code >= with_typed_rows, in, batch, gaps);
  return remote;
}

}  // namespace

ShuffleBatch ShuffleBatch::read(const WireCodec& codec, std::string_view bytes, ArrivalTime started) {
  const Topology& topology = codec.topology();
  Unpacker in(bytes);
  const std::uint64_t sender = in.count();
  ShuffleBatch batch{sender % topology.options.shards, sender / topology.options.shards};
  constexpr std::size_t most_versions_ahead = 16;
  if (batch.version > topology.options.version() + most_versions_ahead) throw Failure("it names no task");
  if (batch.version > topology.options.version()) return batch;
  const TaskLayout* old =
      batch.version < topology.options.version() ? &topology.options.layouts[batch.version] : nullptr;
  batch.progress.horizons.resize(old != nullptr ? old->features.size() : topology.features.size());
  for (EventTime& horizon : batch.progress.horizons) horizon = in.event_time();
  for (auto left = in.count(); left > 0; --left) {
    const std::size_t source =
        WireCodec::unpack_index(in, old != nullptr ? old->sources.size() : topology.plan.sources.size());
    batch.progress.partitions.emplace_back(source, codec.unpack_progress(in));
  }
  while (!in.done()) {
    if (auto message = read_section(codec, batch, in, started)) batch.messages.push_back(std::move(*message));
  }
  return batch;
}

ShuffleWriter::Section& ShuffleWriter::section_for(const RemoteMessage& remote, std::uint64_t kind,
                                                   const Progress& progress) {
  Section& section = sections_[{remote.task, remote.feature, kind, progress.partition}];
  section.progress.partition = progress.partition;
  section.progress.position = progress.position;
  section.progress.watermarks.advance(progress.watermarks);
  section.progress.seen.advance(progress.seen);
  section.progress.reader = progress.reader;
  section.progress.extent.advance(progress.extent);
  section.progress.weak.advance(progress.weak);
  return section;
}

void ShuffleWriter::add_rows(const RemoteMessage& remote, std::uint64_t kind, const RowBatch& batch) {
  Section& section = section_for(remote, kind, *batch.progress);
  const std::size_t before = section.items.size();
  batch.for_each([&](const RowView& row) { section.rows.append(section.items, row); });
  bytes_ += section.items.size() - before;
}

void ShuffleWriter::add_released(const RemoteMessage& remote, const ReleasedAnswers& released) {
  const Topology& topology = codec_.topology();
  Bytes& bytes = tails_[remote.task];
  const std::size_t before = bytes.size();
  Packer out(bytes);
  out.count(remote.feature).count(released_answers).count(released.answers.size());
  for (const ReleasedAnswer& answer : released.answers) {
    const Need& need = topology.needs[answer.need];
    out.text(topology.plan.triggers[need.trigger].name).text(need.plan->name);
    out.text(answer.id).count(answer.partition).position(answer.position).time(answer.time).text(answer.key);
    out.count(static_cast<std::uint64_t>(answer.wait)).time(answer.watermark);
    out.count(static_cast<std::uint64_t>(answer.value.status))
        .time(answer.value.as_of)
        .text(answer.value.values);
  }
  bytes_ += bytes.size() - before;
}

void ShuffleWriter::add_note(std::size_t task, std::string_view table, std::string_view note) {
  Packer(tails_[task]).mark().text(table).text(note);
  bytes_ += note.size();
}

bool ShuffleWriter::add(const RemoteMessage& remote) {
  if (const auto* rows = std::get_if<RowBatch>(&remote.message)) {
    add_rows(remote, shard_rows, *rows);
  } else if (const auto* unrouted = std::get_if<TableRows>(&remote.message)) {
    add_rows(remote, table_rows, *unrouted);
  } else if (const auto* batch = std::get_if<ChangeBatch>(&remote.message)) {
    Section& section = section_for(remote, value_changes, *batch->progress);
    const std::size_t before = section.items.size();
    Packer out(section.items);
    for (const ValueChange& change : batch->changes) WireCodec::pack(out, change);
    section.count += batch->changes.size();
    bytes_ += section.items.size() - before;
  } else if (const auto* released = std::get_if<ReleasedAnswers>(&remote.message)) {
    add_released(remote, *released);
  } else {
    return false;
  }
  return true;
}

std::vector<std::vector<Bytes>> ShuffleWriter::finish(const TaskProgress& task_progress) {
  const GateOptions& options = codec_.topology().options;
  Bytes head;
  Packer out(head);
  out.count(codec_.sender_number());
  for (const EventTime horizon : task_progress.horizons) out.time(horizon);
  out.count(task_progress.partitions.size());
  for (const auto& [source, progress] : task_progress.partitions) codec_.pack(out.count(source), progress);
  out.mark().text(activity_note).count(static_cast<std::uint64_t>(task_progress.activity));

  std::vector<std::vector<Bytes>> batches(options.shards);
  const auto batch_for = [&](std::size_t task) -> Bytes& {
    return batches[task].empty() ? batches[task].emplace_back(head) : batches[task].front();
  };
  for (std::size_t task = 0; task < batches.size(); ++task) {
    if (task != options.task) batch_for(task);
  }
  for (const auto& [place, section] : std::exchange(sections_, {})) {
    const auto [task, feature, kind, partition] = place;
    Bytes& batch = batch_for(task);
    Packer tail(batch);
    codec_.pack(tail.count(feature).count(kind + with_typed_rows), section.progress);
    section.progress.extent.pack(tail);
    if (is_of_derived_source(codec_.topology(), feature)) codec_.pack_derived(tail, section.progress);
    if (kind == value_changes) {
      tail.count(section.count);
      batch.append(section.items.view());
    } else {
      tail.text(section.items.view());
    }
  }
  for (const auto& [task, sections] : std::exchange(tails_, {})) batch_for(task).append(sections.view());
  bytes_ = 0;
  return batches;
}

}  // namespace tidegate::cluster
