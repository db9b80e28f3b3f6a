#pragma once

#include <filesystem>
#include <string>

// A pipeline's paths. An input is a glob(3) pattern, an output is a plain path, and `-` and an input in
// S3 stay as they are.
namespace tidegate {

/// Resolves paths against the folder of the pipeline file.
class PipelineFolder {
 public:
  explicit PipelineFolder(const std::string& pipeline_file);

  /// Returns an absolute pattern, with the folder's own glob characters escaped.
  std::string input(const std::string& pattern) const;
  /// Returns an absolute path.
  std::string output(const std::string& path) const;

 private:
  std::filesystem::path folder_;
};

/// Whether an input would read this output, once it exists.
bool would_read(const std::string& pattern, const std::string& output);

/// Whether two paths lead to one file, which need not exist yet.
bool is_same_file(const std::string& one, const std::string& other);

}  // namespace tidegate
