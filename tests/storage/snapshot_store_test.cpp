#include "storage/checkpoint/snapshot_store.hpp"

#include <catch2/catch.hpp>
#include <cstring>

#include "base/keys.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate {
namespace {

using Access = SnapshotStore::Access;
using Catch::Contains;

void commit(SnapshotStore& store, const std::string& stream, bool replace, const std::string& block) {
  store.commit({{stream, replace, {Bytes(block)}}});
}

std::string contents(const SnapshotStore& store, const std::string& stream) {
  std::string all;
  store.read(stream, [&](std::string_view block) { all.append(block).append(";"); });
  return all;
}

template <class Change>
void tamper(const std::filesystem::path& directory, Change change) {
  const lmdb::Environment environment(directory, 0);
  lmdb::Transaction transaction(environment, true);
  change(transaction);
  transaction.commit();
}

TEST_CASE("streams keep their blocks in order, apart from those whose names start alike") {
  const testing::ScratchDirectory folder;
  {
    SnapshotStore store(folder / "state", Access::write);
    commit(store, "rows/1/a", false, "gone");
    commit(store, "rows/1/ab", false, "other");
    commit(store, "rows/1/a", true, "first");
    commit(store, "rows/1/a", false, "second");
  }
  const SnapshotStore store(folder / "state", Access::read);
  CHECK(contents(store, "rows/1/a") == "first;second;");
  CHECK(contents(store, "rows/1/ab") == "other;");
}

TEST_CASE("the file grows for large state, and reuses the room of what was replaced") {
  const testing::ScratchDirectory folder;
  SnapshotStore store(folder.path(), Access::simulate);
  const std::string block(std::size_t{3} << 20U, 'x');
  for (int round = 0; round < 20; ++round) commit(store, "big", true, block);
  CHECK(contents(store, "big").size() == block.size() + 1);
  CHECK(std::filesystem::file_size(folder / "data.mdb") < 5 * block.size());
}

TEST_CASE("a state from a newer version is refused and left as it is") {
  const testing::ScratchDirectory folder;
  SnapshotStore(folder.path(), Access::write).commit({});
  tamper(folder.path(), [](lmdb::Transaction& transaction) {
    const char format = blocks::format + 1;
    const std::uint64_t checksum = XXH3_64bits_withSeed(&format, 1, hash_text("!format"));
    char* value = transaction.reserve("!format", sizeof checksum + 1);
    std::memcpy(value, &checksum, sizeof checksum);
    value[sizeof checksum] = format;
  });
  const std::string before = folder.read("data.mdb");
  CHECK_THROWS_WITH(SnapshotStore(folder.path(), Access::write), Contains("format 4, from a newer tidegate"));
  CHECK((folder.read("data.mdb") == before));
}

TEST_CASE("a missing block or an emptied file is damage, not a fresh start") {
  const testing::ScratchDirectory folder;
  {
    SnapshotStore store(folder.path(), Access::write);
    commit(store, "rows", false, "block");
  }
  if (GENERATE(true, false)) {
    tamper(folder.path(),
           [](lmdb::Transaction& transaction) { transaction.erase("rows" + std::string(9, '\0')); });
  } else {
    folder.write("data.mdb", "");
  }
  CHECK_THROWS_WITH(SnapshotStore(folder.path(), Access::write), Contains("is damaged"));
}

}  // namespace
}  // namespace tidegate
