#pragma once

#include <optional>
#include <utility>

#include "base/clock.hpp"
#include "connectors/output/disk.hpp"
#include "scenarios/world/random.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// A disk in memory, with injected faults. One thread uses it, and it must outlive the files that it opens.
class MemoryDisk final : public Disk {
 public:
  /// With `chaos`, a fault may let a few operations succeed first, and does random damage. Without, it takes
  /// effect at once, a failed write stops half way, and a power loss drops all that was not synced.
  MemoryDisk(const Clock& clock, std::optional<Random> chaos) : clock_(clock), chaos_(chaos) {}

  bool exists(const std::string& path) const override { return files_.contains(path); }
  std::unique_ptr<OutputFile> open(const std::string& path) override;
  std::unique_ptr<OutputFile> open_to_read(const std::string& path) override {
    return exists(path) ? open(path) : nullptr;
  }
  std::string label(const std::string& path) const override {
    return labels_.contains(path) ? labels_.at(path) : "";
  }
  void set_label(const std::string& path, const std::string& text) override {
    if (attached_) labels_[path] = text;
  }
  void replace(const std::string& path, std::string_view content) override;
  void remove(const std::string& path) override {
    if (attached_) files_.erase(path);
  }
  void rename(const std::string& from, const std::string& to) override;
  std::vector<std::string> list(const std::string& folder) const override;

  void fail_writes_until(ArrivalTime end) { writes_ = start_fault(writes_, end); }
  void fail_syncs_until(ArrivalTime end) { syncs_ = start_fault(syncs_, end); }
  /// If an operation has failed since the last call: when the disk will work again.
  std::optional<ArrivalTime> take_failure() { return std::exchange(failure_, std::nullopt); }

  /// While detached, writes and syncs do nothing: their process is dead.
  void detach() { attached_ = false; }
  void attach(std::size_t plan);
  void lose_power();

  const StoredFiles& files() const { return files_; }

 private:
  class File;
  struct Fault {
    ArrivalTime end;
    std::uint64_t spared = 0;
  };

  Fault start_fault(Fault before, ArrivalTime end);
  bool strikes(Fault& fault);

  const Clock& clock_;
  std::optional<Random> chaos_;
  StoredFiles files_;
  std::map<std::string, std::string> labels_;
  Fault writes_;
  Fault syncs_;
  std::optional<ArrivalTime> failure_;
  std::size_t plan_ = 0;
  bool attached_ = true;
};

}  // namespace tidegate
