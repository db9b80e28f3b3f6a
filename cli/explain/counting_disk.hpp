#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "connectors/output/disk.hpp"

namespace tidegate {

/// Keeps no output, but counts its lines by their first field's value: a decision's trigger, or a change's
/// `op`. It outlives its files, and is read once they are closed.
class CountingDisk final : public Disk {
 public:
  using Counts = std::map<std::string, std::uint64_t, std::less<>>;

  bool exists(const std::string& /*path*/) const override { return false; }
  std::unique_ptr<OutputFile> open(const std::string& path) override;

  /// Those whose first value is this JSON text; without one, all.
  std::uint64_t lines(const std::string& path, std::string_view first_value = {}) const;

 private:
  std::map<std::string, Counts> files_;
};

}  // namespace tidegate
