#include "cluster/task/parcels.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "storage/history/row_check.hpp"
#include "storage/history/row_codec.hpp"

namespace tidegate::cluster {
namespace {

// The kinds of bundle, which are part of the wire format.
constexpr std::uint64_t shard_rows = 0;
constexpr std::uint64_t table_rows = 1;
constexpr std::uint64_t value_changes = 2;
constexpr std::size_t kinds = 3;
/// Added to a kind whose progress is followed by its log's extent. Wire format 1 had none.
constexpr std::uint64_t with_extent = kinds;

/// Whether this task runs the actor that such a bundle is for.
bool has_receiver(const Topology& topology, std::size_t feature, std::size_t kind) {
  if (kind == shard_rows) return true;
  return topology.runs_shard(home_of(feature, topology.options.shards)) &&
         (kind == table_rows ? topology.features[feature].has_table_stage
                             : topology.plan.features[feature].publish.has_value());
}

/// Histories trust the rows that they are given, and anyone who can write to the inbox may have made these.
void read_rows(const Plan& plan, const FeaturePlan& feature, Unpacker& in, RowBatch& batch) {
  auto left = in.count();
  if (left == 0) return;
  for (RowCheck check(plan.sources[feature.source], feature); left > 0; --left) {
    const RowView row = unpack_row(in);
    // Only a snapshot holds the other kinds.
    if (row.stamp.op > Op::truncate)
      throw Failure(fmt::format("a row of `{}` is of an unknown kind", feature.name));
    check.check_row(row);
    batch.add(row);
  }
}

Crossing read_bundle(const Wire& wire, Unpacker& in, ArrivalTime started) {
  Crossing crossing{.task = wire.topology().options.task.value_or(0),
                    .feature = Wire::unpack_index(in, wire.topology().features.size())};
  const std::size_t code = Wire::unpack_index(in, kinds + with_extent);
  const std::size_t kind = code % kinds;
  if (!has_receiver(wire.topology(), crossing.feature, kind))
    throw Failure("it is for a stage that this task does not run");
  const auto progress = std::make_shared<Progress>(wire.unpack_progress(in));
  if (code >= with_extent) progress->extent = LogExtent::unpack(in);
  if (progress->reader.read_through < started) progress->reader.read_through = ArrivalTime::min();
  if (kind == value_changes) {
    auto& batch = crossing.message.emplace<ChangeBatch>();
    batch.progress = progress;
    for (auto left = in.count(); left > 0; --left) batch.changes.push_back(Wire::unpack_change(in));
    return crossing;
  }
  RowBatch& batch =
      kind == table_rows ? crossing.message.emplace<TableRows>() : crossing.message.emplace<RowBatch>();
  batch.progress = progress;
  const Plan& plan = wire.topology().plan;
  read_rows(plan, plan.features[crossing.feature], in, batch);
  return crossing;
}

}  // namespace

Parcel Parcel::read(const Wire& wire, std::string_view bytes, ArrivalTime started) {
  const Topology& topology = wire.topology();
  Unpacker in(bytes);
  Parcel parcel{.sender = Wire::unpack_index(in, topology.options.shards)};
  parcel.bulletin.horizons.resize(topology.features.size());
  for (EventTime& horizon : parcel.bulletin.horizons) horizon = in.event_time();
  for (auto left = in.count(); left > 0; --left) {
    const std::size_t source = Wire::unpack_index(in, topology.plan.sources.size());
    parcel.bulletin.partitions.emplace_back(source, wire.unpack_progress(in));
  }
  while (!in.done()) parcel.crossings.push_back(read_bundle(wire, in, started));
  return parcel;
}

ParcelPacker::Bundle& ParcelPacker::bundle_for(const Crossing& crossing, std::uint64_t kind,
                                               const Progress& progress) {
  Bundle& bundle = bundles_[{crossing.task, crossing.feature, kind, progress.partition}];
  bundle.progress.partition = progress.partition;
  bundle.progress.position = progress.position;
  bundle.progress.watermarks.advance(progress.watermarks);
  bundle.progress.reader = progress.reader;
  bundle.progress.extent.advance(progress.extent);
  return bundle;
}

void ParcelPacker::add_rows(const Crossing& crossing, std::uint64_t kind, const RowBatch& batch) {
  Bundle& bundle = bundle_for(crossing, kind, *batch.progress);
  const std::size_t before = bundle.items.size();
  for (const Row& row : batch.rows) pack_row(Packer(bundle.items), batch.view(row));
  bundle.count += batch.rows.size();
  bytes_ += bundle.items.size() - before;
}

bool ParcelPacker::add(const Crossing& crossing) {
  if (const auto* rows = std::get_if<RowBatch>(&crossing.message)) {
    add_rows(crossing, shard_rows, *rows);
  } else if (const auto* unrouted = std::get_if<TableRows>(&crossing.message)) {
    add_rows(crossing, table_rows, *unrouted);
  } else if (const auto* batch = std::get_if<ChangeBatch>(&crossing.message)) {
    Bundle& bundle = bundle_for(crossing, value_changes, *batch->progress);
    const std::size_t before = bundle.items.size();
    Packer out(bundle.items);
    for (const ValueChange& change : batch->changes) Wire::pack(out, change);
    bundle.count += batch->changes.size();
    bytes_ += bundle.items.size() - before;
  } else {
    return false;
  }
  return true;
}

std::vector<std::vector<Bytes>> ParcelPacker::finish(const Bulletin& bulletin) {
  const GateOptions& options = wire_.topology().options;
  Bytes head;
  Packer out(head);
  out.count(options.task.value_or(0));
  for (const EventTime horizon : bulletin.horizons) out.time(horizon);
  out.count(bulletin.partitions.size());
  for (const auto& [source, progress] : bulletin.partitions) wire_.pack(out.count(source), progress);

  std::vector<std::vector<Bytes>> parcels(options.shards);
  for (std::size_t task = 0; task < parcels.size(); ++task) {
    if (task != options.task) parcels[task].push_back(head);
  }
  for (const auto& [place, bundle] : std::exchange(bundles_, {})) {
    const auto [task, feature, kind, partition] = place;
    Bytes& parcel = parcels[task].front();
    Packer tail(parcel);
    wire_.pack(tail.count(feature).count(kind + with_extent), bundle.progress);
    bundle.progress.extent.pack(tail);
    tail.count(bundle.count);
    parcel.append(bundle.items.view());
  }
  bytes_ = 0;
  return parcels;
}

}  // namespace tidegate::cluster
