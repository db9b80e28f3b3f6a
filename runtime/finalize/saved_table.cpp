#include "runtime/finalize/saved_table.hpp"

namespace tidegate {
namespace {

constexpr const char* tables_stream = "finalize";
constexpr const char* folders_stream = "folders";

}  // namespace

std::vector<SavedTable> read_saved_tables(const SavedState* state) {
  std::vector<SavedTable> tables;
  if (state == nullptr) return tables;
  state->read(tables_stream, [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) {
      SavedTable& table = tables.emplace_back(SavedTable{std::string(in.text()), std::string(in.text())});
      if (!in.flag()) continue;
      table.output = in.text();
      table.files = PartitionFiles::SavedSizes::unpack(in);
    }
  });
  state->read(folders_stream, [&](std::string_view block) {
    Unpacker in(block);
    for (SavedTable& table : tables) {
      table.folder_id = in.count();
      table.is_backfill = in.flag();
    }
  });
  return tables;
}

Snapshot write_saved_tables(const std::vector<SavedTable>& tables) {
  Bytes block, folders;
  Packer out(block);
  for (const SavedTable& table : tables) {
    out.text(table.name).text(table.progress).flag(!table.output.empty());
    Packer(folders).count(table.folder_id).flag(table.is_backfill);
    if (table.output.empty()) continue;
    out.text(table.output);
    table.files.pack(out);
  }
  Snapshot streams;
  streams.push_back(replace_stream(tables_stream, std::move(block)));
  streams.push_back(replace_stream(folders_stream, std::move(folders)));
  return streams;
}

}  // namespace tidegate
