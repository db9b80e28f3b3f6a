#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/partition_reader.hpp"
#include "formats/folder_fields.hpp"

namespace tidegate {

/// Marks the chunks of one file with the fields of its Hive folders, if it has any.
class FolderTagger {
 public:
  FolderTagger() = default;
  FolderTagger(const SourcePlan& source, const std::string& path);

  const std::vector<FolderField>& fields() const { return fields_; }
  /// Leaves a chunk as it is if it has been marked.
  void tag(Chunk& chunk);

 private:
  std::vector<FolderField> fields_;
  /// It is kept so that chunks which shared a format also share the marked one.
  std::shared_ptr<const FolderFormat> last_;
};

/// The same for all that a reader gives, by the reader's name.
std::unique_ptr<PartitionReader> with_folder_fields(const SourcePlan& source,
                                                    std::unique_ptr<PartitionReader> reader);

}  // namespace tidegate
