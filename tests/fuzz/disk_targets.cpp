#include "actors/trigger/parked_triggers.hpp"
#include "base/byte_size.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "storage/history/cold_run.hpp"
#include "tests/fuzz/saved_stream.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

void fuzz_cold_run(std::string_view input) {
  static const auto scratch = std::make_shared<ScratchFile>("");
  const auto stream = std::make_shared<StoredStream>();
  for (const std::string& block : blocks_of(input)) stream->blocks.emplace_back(scratch, block);
  accepts([&] {
    const ColdRun run(stream);
    for (ColdRun::Cursor cursor(run); !cursor.done(); cursor.next()) {
      Bytes page;
      run.read(cursor.entry().order, true, page);
      require(page.size() <= input.size(), "a page is part of a block");
      for (const ColdSpan& span : run.spans_of(cursor.entry().order, "")) run.read(span, true, page);
      for_each_row(cursor.entry().rows, [](const RowView& /*row*/) {});
    }
  });
}

void fuzz_parked(std::string_view input) {
  accepts([&] { for_each_parked(input, [](ParkedBatch& /*batch*/) {}); });
}

void fuzz_byte_size(std::string_view input) {
  if (const std::optional<std::uint64_t> size = parse_byte_size(input);
      size && *size < std::uint64_t{1} << 50U)
    require(parse_byte_size(format_megabytes(*size)) >= size, "what is written reads back as no less");
}

}  // namespace

std::vector<Target> disk_targets() {
  return {{"cold_run", fuzz_cold_run}, {"parked", fuzz_parked}, {"byte_size", fuzz_byte_size}};
}

}  // namespace tidegate::fuzz
