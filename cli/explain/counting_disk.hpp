#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "connectors/output/disk.hpp"
#include "messages/router_status.hpp"

namespace tidegate {

/// A Disk that stores nothing, and counts each file's records. It must outlive its files. Read the counts
/// only after they are closed.
class CountingDisk final : public Disk {
 public:
  struct Counts {
    std::uint64_t records = 0;
    std::uint64_t retractions = 0;
    CountsByIndex by_trigger;
  };

  bool exists(const std::string& /*path*/) const override { return false; }
  std::unique_ptr<OutputFile> open(const std::string& path) override;

  Counts counts(const std::string& path) const { return files_.contains(path) ? files_.at(path) : Counts{}; }

 private:
  std::map<std::string, Counts> files_;
};

}  // namespace tidegate
