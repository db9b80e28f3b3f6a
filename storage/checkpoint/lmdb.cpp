#include "storage/checkpoint/lmdb.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include "base/fast_text.hpp"
#include "storage/checkpoint/private_files.hpp"

namespace tidegate::lmdb {
namespace {

void check(int code) {
  if (code != MDB_SUCCESS) throw Error(code);
}

MDB_val value_of(std::string_view text) {
  return {text.size(), const_cast<char*>(text.data())};
}

std::string_view text_of(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

}  // namespace

Environment::Environment(const std::string& path, unsigned flags) {
  MDB_env* made = nullptr;
  check(mdb_env_create(&made));
  environment_.reset(made);
  check(mdb_env_open(made, path.c_str(), flags | MDB_NOTLS, private_file_mode));
}

void Environment::grow() {
  MDB_envinfo info{};
  check(mdb_env_info(get(), &info));
  check(mdb_env_set_mapsize(get(), 4 * info.me_mapsize));
}

void Environment::unmap_pages() {
  check(mdb_env_set_mapsize(get(), 0));
}

void Environment::copy_to(int descriptor) const {
  check(mdb_env_copyfd2(get(), descriptor, MDB_CP_COMPACT));
}

Transaction::Transaction(const Environment& environment, bool writes) : writes_(writes) {
  MDB_txn* begun = nullptr;
  // A reader that was killed would keep old pages from being used again.
  if (writes) check(mdb_reader_check(environment.get(), nullptr));
  int code = MDB_SUCCESS;
  while ((code = mdb_txn_begin(environment.get(), nullptr, writes ? 0 : MDB_RDONLY, &begun)) ==
         MDB_MAP_RESIZED) {
    check(mdb_env_set_mapsize(environment.get(), 0));
  }
  check(code);
  transaction_.reset(begun);
  check(mdb_dbi_open(begun, nullptr, 0, &database_));
}

std::size_t Transaction::page_size() const {
  MDB_stat facts{};
  check(mdb_stat(transaction_.get(), database_, &facts));
  return facts.ms_psize;
}

std::optional<std::string_view> Transaction::get(std::string_view key) const {
  MDB_val wanted = value_of(key);
  MDB_val value{};
  const int code = mdb_get(transaction_.get(), database_, &wanted, &value);
  if (code == MDB_NOTFOUND) return std::nullopt;
  check(code);
  return text_of(value);
}

void Transaction::note_read(std::string_view key, std::string_view value) const {
  // The kernel maps this much around a page that is touched.
  constexpr std::size_t around = std::size_t{64} << 10U;
  constexpr std::size_t most_mapped = std::size_t{8} << 20U;
  if (writes_ || (mapped_bytes_ += value.size() + around) < most_mapped) return;
  mapped_bytes_ = 0;
  const std::size_t page = page_size();
  if (std::cmp_not_equal(page, ::sysconf(_SC_PAGESIZE))) return;
  // LMDB does not tell where its map is, but a key lies in a page that starts with its own number.
  const char* const leaf = key.data() - reinterpret_cast<std::uintptr_t>(key.data()) % page;
  const auto number = load<std::size_t>(leaf);
  MDB_envinfo info{};
  check(mdb_env_info(mdb_txn_env(transaction_.get()), &info));
  const std::size_t size = std::min(info.me_mapsize, (info.me_last_pgno + 1) * page);
  if (number < size / page) ::madvise(const_cast<char*>(leaf) - number * page, size, MADV_DONTNEED);
}

void Transaction::scan(MDB_dbi database, std::string_view prefix, const Visitor& visit) const {
  MDB_cursor* opened = nullptr;
  check(mdb_cursor_open(transaction_.get(), database, &opened));
  const std::unique_ptr<MDB_cursor, decltype(&mdb_cursor_close)> cursor(opened, mdb_cursor_close);
  MDB_val key = value_of(prefix);
  MDB_val value{};
  int code = mdb_cursor_get(opened, &key, &value, prefix.empty() ? MDB_FIRST : MDB_SET_RANGE);
  for (; code == MDB_SUCCESS && text_of(key).starts_with(prefix);
       code = mdb_cursor_get(opened, &key, &value, MDB_NEXT)) {
    visit(text_of(key), text_of(value));
    note_read(text_of(key), text_of(value));
  }
  if (code != MDB_NOTFOUND) check(code);
}

void Transaction::scan(std::string_view prefix, const Visitor& visit) const {
  scan(database_, prefix, visit);
}

void Transaction::scan_free_pages(const Visitor& visit) const {
  scan(0, {}, visit);
}

char* Transaction::reserve(std::string_view key, std::size_t size) {
  MDB_val name = value_of(key);
  MDB_val value{size, nullptr};
  check(mdb_put(transaction_.get(), database_, &name, &value, MDB_RESERVE));
  return static_cast<char*>(value.mv_data);
}

void Transaction::erase(std::string_view key) {
  MDB_val name = value_of(key);
  check(mdb_del(transaction_.get(), database_, &name, nullptr));
}

void Transaction::commit() {
  check(mdb_txn_commit(transaction_.release()));
}

}  // namespace tidegate::lmdb
