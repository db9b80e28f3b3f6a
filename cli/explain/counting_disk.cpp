#include "cli/explain/counting_disk.hpp"

#include <algorithm>

#include "base/field_reader.hpp"

namespace tidegate {
namespace {

class CountingFile final : public UnstoredOutput {
 public:
  explicit CountingFile(CountingDisk::Counts& counts) : counts_(counts) {}

  void write(std::string_view lines) override {
    while (!lines.empty()) {
      const std::string_view value = lines.substr(lines.find(':') + 1);
      ++counts_[std::string(value.substr(0, value_length(value)))];
      lines.remove_prefix(std::min(lines.find('\n'), lines.size() - 1) + 1);
    }
  }

 private:
  CountingDisk::Counts& counts_;
};

}  // namespace

std::unique_ptr<OutputFile> CountingDisk::open(const std::string& path) {
  return std::make_unique<CountingFile>(files_[path]);
}

std::uint64_t CountingDisk::lines(const std::string& path, std::string_view first_value) const {
  const auto file = files_.find(path);
  if (file == files_.end()) return 0;
  std::uint64_t total = 0;
  for (const auto& [value, count] : file->second)
    total += first_value.empty() || value == first_value ? count : 0;
  return total;
}

}  // namespace tidegate
