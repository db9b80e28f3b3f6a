#include "cluster/task/shuffle.hpp"

#include <fmt/core.h>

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

/// The progress of a source that is made from a trigger has more to it.
bool is_of_derived_source(const Topology& topology, std::size_t feature) {
  return topology.plan.sources[topology.plan.features[feature].source].from.has_value();
}

/// Whether this task runs the actor that a section of this kind is for.
bool has_receiver(const Topology& topology, std::size_t feature, std::size_t kind) {
  if (kind == shard_rows) return true;
  return topology.runs_shard(task_of_feature(feature, topology.options.shards)) &&
         (kind == table_rows ? topology.features[feature].has_table_stage
                             : topology.plan.features[feature].publish.has_value());
}

/// Rows are checked because histories trust what they are given, and anyone who can write to the inbox may
/// have made these.
void read_rows(const Topology& topology, std::size_t feature, bool is_typed, Unpacker& in, RowBatch& batch) {
  const FeaturePlan& plan = topology.plan.features[feature];
  batch.row_set = topology.features[feature].row_set;
  std::optional<RowCheck> check;
  const auto add = [&](const RowView& row) {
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

RemoteMessage read_section(const WireCodec& codec, Unpacker& in, ArrivalTime started) {
  RemoteMessage remote{.task = codec.topology().options.task.value_or(0),
                       .feature = WireCodec::unpack_index(in, codec.topology().features.size())};
  const std::size_t code = WireCodec::unpack_index(in, kinds + with_typed_rows);
  const std::size_t kind = code % kinds;
  if (!has_receiver(codec.topology(), remote.feature, kind))
    throw Failure("it is for a stage that this task does not run");
  const auto progress = std::make_shared<Progress>(codec.unpack_progress(in));
  if (code >= with_extent) progress->extent = LogExtent::unpack(in);
  if (is_of_derived_source(codec.topology(), remote.feature)) codec.unpack_derived(in, *progress);
  if (progress->reader.held_through < started) progress->reader.held_through = ArrivalTime::min();
  if (progress->reader.read_through < started) progress->reader.read_through = ArrivalTime::min();
  if (kind == value_changes) {
    auto& batch = remote.message.emplace<ChangeBatch>();
    batch.progress = progress;
    for (auto left = in.count(); left > 0; --left) batch.changes.push_back(WireCodec::unpack_change(in));
    return remote;
  }
  RowBatch& batch =
      kind == table_rows ? remote.message.emplace<TableRows>() : remote.message.emplace<RowBatch>();
  batch.progress = progress;
  read_rows(codec.topology(), remote.feature, code >= with_typed_rows, in, batch);
  return remote;
}

}  // namespace

ShuffleBatch ShuffleBatch::read(const WireCodec& codec, std::string_view bytes, ArrivalTime started) {
  const Topology& topology = codec.topology();
  Unpacker in(bytes);
  ShuffleBatch batch{.sender = WireCodec::unpack_index(in, topology.options.shards)};
  batch.progress.horizons.resize(topology.features.size());
  for (EventTime& horizon : batch.progress.horizons) horizon = in.event_time();
  for (auto left = in.count(); left > 0; --left) {
    const std::size_t source = WireCodec::unpack_index(in, topology.plan.sources.size());
    batch.progress.partitions.emplace_back(source, codec.unpack_progress(in));
  }
  while (!in.done()) batch.messages.push_back(read_section(codec, in, started));
  return batch;
}

ShuffleWriter::Section& ShuffleWriter::section_for(const RemoteMessage& remote, std::uint64_t kind,
                                                   const Progress& progress) {
  Section& section = sections_[{remote.task, remote.feature, kind, progress.partition}];
  section.progress.partition = progress.partition;
  section.progress.position = progress.position;
  section.progress.watermarks.advance(progress.watermarks);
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
  } else {
    return false;
  }
  return true;
}

std::vector<std::vector<Bytes>> ShuffleWriter::finish(const TaskProgress& task_progress) {
  const GateOptions& options = codec_.topology().options;
  Bytes head;
  Packer out(head);
  out.count(options.task.value_or(0));
  for (const EventTime horizon : task_progress.horizons) out.time(horizon);
  out.count(task_progress.partitions.size());
  for (const auto& [source, progress] : task_progress.partitions) codec_.pack(out.count(source), progress);

  std::vector<std::vector<Bytes>> batches(options.shards);
  for (std::size_t task = 0; task < batches.size(); ++task) {
    if (task != options.task) batches[task].push_back(head);
  }
  for (const auto& [place, section] : std::exchange(sections_, {})) {
    const auto [task, feature, kind, partition] = place;
    Bytes& batch = batches[task].front();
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
  bytes_ = 0;
  return batches;
}

}  // namespace tidegate::cluster
