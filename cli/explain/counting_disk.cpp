#include "cli/explain/counting_disk.hpp"

#include <algorithm>

namespace tidegate {
namespace {

class CountingFile final : public UnstoredOutput {
 public:
  explicit CountingFile(CountingDisk::Counts& counts) : counts_(counts) {}

  void take(const SharedOutput& records) override {
    counts_.records += records->size();
    for (std::size_t record = 0; record < records->size(); ++record) {
      counts_.retractions += records->label(record).kind == OutputBatch::Kind::retraction ? 1 : 0;
      counts_.by_trigger.add(records->label(record).trigger, 1);
    }
  }

  /// Only lines that an earlier run has left come without labels, and a measurement has none before it.
  void write(std::string_view /*lines*/) override {}

 private:
  CountingDisk::Counts& counts_;
};

}  // namespace

std::unique_ptr<OutputFile> CountingDisk::open(const std::string& path) {
  return std::make_unique<CountingFile>(files_[path]);
}

}  // namespace tidegate
