#include "scenarios/world/memory_disk.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"

namespace tidegate {
namespace {

/// Nothing from `offset` on counts as a line any more.
void damage_from(StoredFile& file, std::size_t offset) {
  file.whole = file.bytes.view().substr(0, std::min(file.whole, offset)).rfind('\n') + 1;
  while (!file.writes.empty() && file.writes.back().offset >= file.whole) file.writes.pop_back();
}

void cut(StoredFile& file, std::size_t size) {
  damage_from(file, size);
  file.bytes.truncate(size);
  file.synced = std::min(file.synced, size);
}

}  // namespace

class MemoryDisk::File final : public OutputFile {
 public:
  File(MemoryDisk& disk, const std::string& name) : disk_(disk), name_(name), file_(disk.files_[name]) {}

  bool is_stored() const override { return true; }
  std::uint64_t size() const override { return file_.bytes.size(); }

  void write(std::string_view lines) override {
    if (!disk_.attached_) return;
    const std::size_t begin = size();
    file_.was_rewritten |= file_.whole != begin;
    file_.writes.push_back({begin, {disk_.clock_.now(), disk_.plan_}});
    file_.bytes.append(lines);
    file_.whole = size();
    if (!disk_.strikes(disk_.writes_)) return;
    cut(file_, begin + (disk_.chaos_ ? disk_.chaos_->below(lines.size() + 1) : lines.size() / 2));
    throw Failure(fmt::format("cannot write to {}: No space left on device", name_));
  }

  void read_at(std::uint64_t offset, std::size_t count, Bytes& into) const override {
    if (offset < size()) into.append(file_.bytes.view().substr(offset, count));
  }

  void truncate(std::uint64_t length) override {
    file_.was_rewritten |= length < file_.whole;
    cut(file_, std::min(length, size()));
  }

  void sync() override {
    if (!disk_.attached_ || file_.synced == size()) return;
    if (disk_.strikes(disk_.syncs_)) throw Failure(fmt::format("cannot sync {}: Input/output error", name_));
    file_.synced = size();
  }

 private:
  MemoryDisk& disk_;
  std::string name_;
  StoredFile& file_;
};

std::unique_ptr<OutputFile> MemoryDisk::open(const std::string& path) {
  return std::make_unique<File>(*this, path);
}

void MemoryDisk::replace(const std::string& path, std::string_view content) {
  if (!attached_) return;
  if (strikes(writes_) || strikes(syncs_))
    throw Failure(fmt::format("cannot write {}: Input/output error", path));
  files_[path] = {Bytes(content), content.size(), content.size(), {{0, {clock_.now(), plan_}}}};
}

void MemoryDisk::rename(const std::string& from, const std::string& to) {
  if (!attached_) return;
  if (strikes(writes_) || !exists(from))
    throw Failure(fmt::format("cannot write {}: Input/output error", to));
  files_[to] = std::move(files_.extract(from).mapped());
}

std::vector<std::string> MemoryDisk::list(const std::string& folder) const {
  std::vector<std::string> paths;
  const std::string start = folder + '/';
  for (auto file = files_.lower_bound(start); file != files_.end() && file->first.starts_with(start); ++file)
    paths.push_back(file->first);
  return paths;
}

void MemoryDisk::attach(std::size_t plan) {
  attached_ = true;
  plan_ = plan;
}

MemoryDisk::Fault MemoryDisk::start_fault(Fault before, ArrivalTime end) {
  return {std::max(before.end, end), chaos_ ? chaos_->below(4) : 0};
}

bool MemoryDisk::strikes(Fault& fault) {
  if (clock_.now() >= fault.end) return false;
  if (fault.spared > 0) {
    --fault.spared;
    return false;
  }
  failure_ = fault.end;
  return true;
}

void MemoryDisk::lose_power() {
  for (auto& [name, file] : files_) {
    const std::size_t unsynced = file.bytes.size() - file.synced;
    const std::size_t kept = chaos_ ? chaos_->below(unsynced + 1) : 0;
    // An empty marker has no line, and must keep the time at which it was written.
    if (unsynced > 0) cut(file, file.synced + kept);
    if (kept > 0 && chaos_ && chaos_->chance(0.5)) {
      // Pages reach a disk in any order, and one that did not reads as zeros.
      const std::size_t hole = file.synced + chaos_->below(kept);
      damage_from(file, hole);
      std::fill_n(file.bytes.data() + hole, 1 + chaos_->below(file.bytes.size() - hole), '\0');
    }
    file.synced = file.bytes.size();
  }
}

}  // namespace tidegate
