#pragma once

#include "connectors/output/disk.hpp"
#include "connectors/s3/s3_client.hpp"

namespace tidegate::s3 {

/// Buckets as a disk whose paths start with `s3://`. Its files are written whole, and an open one can only be
/// read. One thread uses it at a time.
class S3Disk final : public Disk {
 public:
  S3Disk(Settings settings, StopRequested should_stop)
      : client_(attempts, std::move(should_stop), std::move(settings)) {}

  /// It fetches the object, so it is for small ones.
  bool exists(const std::string& path) const override { return client_.find(path).has_value(); }
  std::unique_ptr<OutputFile> open(const std::string& path) override;
  std::unique_ptr<OutputFile> open_to_read(const std::string& path) override;
  void replace(const std::string& path, std::string_view content) override { client_.put(path, content); }
  void remove(const std::string& path) override { client_.remove(path); }
  /// After a crash, both files may be there.
  void rename(const std::string& from, const std::string& to) override;
  std::vector<std::string> list(const std::string& folder) const override;

 private:
  static constexpr int attempts = 2;

  mutable S3Client client_;
};

}  // namespace tidegate::s3
