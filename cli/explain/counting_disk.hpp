#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "connectors/output/disk.hpp"

namespace tidegate {

/// A Disk that stores nothing, and counts each file's lines by the value of their first field: a decision's
/// trigger, or a change's `op`. It must outlive its files. Read the counts only after they are closed.
class CountingDisk final : public Disk {
 public:
  using Counts = std::map<std::string, std::uint64_t, std::less<>>;

  bool exists(const std::string& /*path*/) const override { return false; }
  std::unique_ptr<OutputFile> open(const std::string& path) override;

  /// The number of the file's lines whose first value is this JSON text, or of all if it is empty.
  std::uint64_t lines(const std::string& path, std::string_view first_value = {}) const;

 private:
  std::map<std::string, Counts> files_;
};

}  // namespace tidegate
