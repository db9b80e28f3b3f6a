#include "base/pack_fields.hpp"
#include "connectors/iceberg/manifest_files.hpp"
#include "messages/table_rows.hpp"
#include "plan/partitioning.hpp"
#include "runtime/finalize/final_history.hpp"
#include "runtime/land/landed_table.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

void fuzz_table_rows(std::string_view input) {
  check_rewriting(input, [](std::string_view block) {
    Bytes again;
    for_each_table_row(block, [&](const TableRow& row) { append_table_row(again, row); });
    return std::string(again.view());
  });
}

void fuzz_landing(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    return std::string(packed(unpacked<WriterRecord>(bytes)).view());
  });
  accepts([&] { unpacked<std::vector<SavedLanding>>(input); });
}

void fuzz_final_history(std::string_view input) {
  check_rewriting(input, [](std::string_view text) { return FinalHistory::parse(text).json().dump(); });
}

void fuzz_partitioning(std::string_view input) {
  const std::optional<Partitioning> partitioning = Partitioning::parse(take_part(input));
  std::optional<EventTime> start;
  // Its zone may be unknown.
  if (partitioning) accepts([&] { start = partitioning->start_of_named(input); });
  if (partitioning && start) require(partitioning->name(*start) == input, "a partition has one name");
}

void fuzz_manifest_entries(std::string_view input) {
  accepts([&] { iceberg::read_manifest_list(input, "list"); });
  accepts([&] { iceberg::read_manifest(input, {}); });
}

}  // namespace

std::vector<Target> land_targets() {
  return {{"table_rows", fuzz_table_rows},
          {"landing", fuzz_landing},
          {"final_history", fuzz_final_history},
          {"partitioning", fuzz_partitioning},
          {"manifest_entries", fuzz_manifest_entries}};
}

}  // namespace tidegate::fuzz
