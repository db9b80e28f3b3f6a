// The targets for what programs write: saved state, what passes between nodes, and Iceberg's files.
#include <charconv>

#include "base/pack_fields.hpp"
#include "cluster/kafka/pieces.hpp"
#include "cluster/member/cluster_inspector.hpp"
#include "cluster/metadata/definition.hpp"
#include "cluster/network/node_link.hpp"
#include "cluster/task/reliable_channel.hpp"
#include "cluster/task/shuffle.hpp"
#include "connectors/file/file_cursor.hpp"
#include "connectors/iceberg/manifests.hpp"
#include "connectors/kafka/topic_cursor.hpp"
#include "connectors/source_reader.hpp"
#include "plan/fingerprint.hpp"
#include "runtime/monitor/admin_merge.hpp"
#include "runtime/monitor/saved_plan.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"
#include "storage/checkpoint/manifest.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "tests/fuzz/saved_stream.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/memory_state.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate::fuzz {
namespace {

template <class Value>
std::string repacked(std::string_view bytes) {
  return std::string(packed(unpacked<Value>(bytes)).view());
}

void fuzz_cursor(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    const std::string cursor(bytes);
    describe_cursor(cursor);
    can_rewind_fully(cursor);
    return kafka::TopicCursor::is_topic_cursor(cursor) ? kafka::TopicCursor::decode(cursor).encode()
                                                       : FileCursor::decode(cursor).encode();
  });
}

void fuzz_manifest(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    const SavedStream saved("manifest", {std::string(bytes)});
    return std::string(Manifest::read(saved).value().write().blocks.at(0).view());
  });
}

void fuzz_row_sets(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    testing::MemoryState state;
    state.apply({Manifest{}.write()});
    state.streams["row_sets"] = {std::string(bytes)};
    return std::string(write_row_sets(Manifest::read(state).value().row_sets).blocks.at(0).view());
  });
  accepts([&] { stored_values_of(input); });
}

void fuzz_saved_plan(std::string_view input) {
  accepts([&] { read_saved_plan(SavedStream("pipeline", {std::string(input)})); });
}

void fuzz_rows(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    Bytes again;
    RowEncoder encoder;
    for_each_row(bytes, [&](const RowView& row) { encoder.append(again, row); });
    return std::string(again.view());
  });
  accepts([&] {
    Unpacker in(input);
    SourceProgress::unpack(in);
  });
}

void fuzz_inquiry(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) { return pack(unpack_admin_request(bytes)); });
  check_rewriting(input, repacked<RepairRequest>);
}

void fuzz_findings(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) { return pack(unpack_admin_response(bytes)); });
  check_rewriting(input, repacked<RepairReport>);
  check_rewriting(input, repacked<cluster::ClusterStatus>);
}

void fuzz_peers(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    return std::string(cluster::NodeAnnouncement::read(bytes).write().view());
  });
  check_rewriting(input, repacked<cluster::NodeRequest>);
  check_rewriting(input, repacked<cluster::NodeResponse>);
  accepts(
      [&] { cluster::NodeLink::unpack(input, [](std::size_t /*task*/, std::string_view /*message*/) {}); });
}

const cluster::WireCodec& two_tasks() {
  static const Topology topology(
      {.sources = {SourcePlan{.name = "s"}},
       .features = {FeaturePlan{.name = "f", .key = {"k"}}},
       .triggers = {TriggerPlan{.name = "t", .needs = {NeedPlan{.name = "f", .key = {"k"}}}}}},
      {.shards = 2, .task = 0});
  static const VirtualClock clock;
  static const cluster::WireCodec wire(topology, clock);
  return wire;
}

void fuzz_wire(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    Unpacker in(bytes);
    Bytes again;
    Packer out(again);
    two_tasks().pack(out, two_tasks().unpack_message(in, 1));
    return std::string(again.view());
  });
}

void fuzz_shuffle_batch(std::string_view input) {
  accepts([&] { cluster::ShuffleBatch::read(two_tasks(), input, ArrivalTime{0}); });
}

/// Each line is a packet, and also the key of a piece.
void fuzz_packets(std::string_view input) {
  cluster::ReliableChannel channel(0, 1);
  cluster::PieceJoiner joiner;
  for (std::int64_t offset = 0; !input.empty(); ++offset) {
    const std::string_view line = take_part(input);
    accepts([&] {
      channel.receive(cluster::Packet::decode(line));
      channel.send("payload");
      channel.flush(ArrivalTime{offset}, true);
    });
    accepts([&] { joiner.add(offset, line, "piece"); });
    joiner.take();
  }
}

void fuzz_counters(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    const auto counters = cluster::TaskCounters::read(SavedStream("counters", {std::string(bytes)}));
    AdminResponse found{.sources = {{"s"}}};
    counters.fill(found);
    return std::string(counters.write().blocks.front().view());
  });
}

void fuzz_definition(std::string_view input) {
  check_rewriting(input, [](std::string_view json) { return cluster::Definition::parse(json).json(); });
}

void fuzz_iceberg_table(std::string_view input) {
  accepts([&] {
    const auto table = iceberg::TableMetadata::read(Json::parse(input).value_or(Json()));
    accepts([&] { iceberg::watermark_of(table, {}); });
    accepts([&] { iceberg::find_columns(table, "", "", std::nullopt); });
    iceberg::find_columns(table, "ts", "region", std::nullopt);
  });
}

std::string avro_long(std::int64_t number) {
  std::string bytes;
  std::uint64_t bits = static_cast<std::uint64_t>(number) << 1U ^ (number < 0 ? ~std::uint64_t{0} : 0);
  for (; bits >= 0x80; bits >>= 7U) bytes += static_cast<char>(bits | 0x80U);
  return bytes + static_cast<char>(bits);
}

std::string avro_bytes(std::string_view bytes) {
  return avro_long(static_cast<std::int64_t>(bytes.size())).append(bytes);
}

/// A container of one record with these fields.
std::string avro_file(std::string_view fields, std::string_view record) {
  constexpr std::string_view marker = "0123456789abcdef";
  const std::string schema = std::string(R"({"type":"record","name":"entry","fields":)").append(fields) + "}";
  std::string file = "Obj\x01" + avro_long(1) + avro_bytes("avro.schema") + avro_bytes(schema) + avro_long(0);
  return file.append(marker).append(avro_long(1)).append(avro_bytes(record)).append(marker);
}

constexpr std::string_view manifest_fields = R"([{"name":"status","type":"long"},
  {"name":"data_file","type":{"type":"record","name":"file","fields":[{"name":"record_count","type":"long"},
    {"name":"partition","type":{"type":"record","name":"part","fields":[{"name":"time","type":"long"}]}},
    {"name":"lower_bounds","type":{"type":"array","items":{"type":"record","name":"lower","fields":[
      {"name":"key","type":"long"},{"name":"value","type":"bytes"}]}}},
    {"name":"upper_bounds","type":{"type":"array","items":{"type":"record","name":"upper","fields":[
      {"name":"key","type":"long"},{"name":"value","type":"bytes"}]}}}]}}])";

/// The lines are a transform, a row count, a partition's value, and the bounds of the time and of the slice.
/// They go into a well-formed file, whose paths are not the input's.
void fuzz_iceberg_manifest(std::string_view input) {
  static const testing::ScratchDirectory scratch;
  iceberg::TableMetadata table;
  table.specs[0] = {{1, std::string(take_part(input))}};
  std::string record = avro_long(1);
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::string_view digits = take_part(input);
    std::int64_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    record += avro_long(number);
  }
  for (int sides = 0; sides < 2; ++sides) {
    record += avro_long(2);
    for (const int column : {1, 2}) record.append(avro_long(column)).append(avro_bytes(take_part(input)));
    record += avro_long(0);
  }
  scratch.write("manifest", avro_file(manifest_fields, record));
  scratch.write("list", avro_file(R"([{"name":"manifest_path","type":"string"}])",
                                  avro_bytes((scratch / "manifest").string())));

  HttpClient unused({.should_abort = [] { return true; }});
  iceberg::FileIO storage({}, unused);
  const iceberg::Snapshot snapshot{.manifest_list = std::filesystem::absolute(scratch / "list")};
  for (const iceberg::TrackedColumns& columns :
       {iceberg::TrackedColumns{.time = 1, .slice = iceberg::SchemaField{2, "region", "string"}},
        iceberg::TrackedColumns{
            .time = 1, .unit = std::chrono::days{1}, .slice = iceberg::SchemaField{2, "shop", "long"}}}) {
    iceberg::for_each_added_file(storage, table, snapshot, columns,
                                 [](const iceberg::DataFileStats& /*file*/) {});
  }
}

}  // namespace

std::vector<Target> packed_targets() {
  return {{"cursor", fuzz_cursor},
          {"manifest", fuzz_manifest},
          {"row_sets", fuzz_row_sets},
          {"saved_plan", fuzz_saved_plan},
          {"rows", fuzz_rows},
          {"inquiry", fuzz_inquiry},
          {"findings", fuzz_findings},
          {"peers", fuzz_peers},
          {"wire", fuzz_wire},
          {"shuffle_batch", fuzz_shuffle_batch},
          {"packets", fuzz_packets},
          {"counters", fuzz_counters},
          {"definition", fuzz_definition},
          {"iceberg_table", fuzz_iceberg_table},
          {"iceberg_manifest", fuzz_iceberg_manifest}};
}

}  // namespace tidegate::fuzz
