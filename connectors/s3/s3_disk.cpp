#include "connectors/s3/s3_disk.hpp"

#include "base/failure.hpp"

namespace tidegate::s3 {
namespace {

class FetchedObject final : public OutputFile {
 public:
  explicit FetchedObject(std::string content) : content_(std::move(content)) {}

  bool is_stored() const override { return true; }
  std::uint64_t size() const override { return content_.size(); }
  void read_at(std::uint64_t offset, std::size_t count, Bytes& into) const override {
    if (offset < size()) into.append(std::string_view(content_).substr(offset, count));
  }
  void write(std::string_view /*lines*/) override { throw Failure("an object in S3 cannot grow"); }
  void truncate(std::uint64_t /*size*/) override { throw Failure("an object in S3 cannot be cut"); }
  void sync() override {}

 private:
  std::string content_;
};

}  // namespace

std::unique_ptr<OutputFile> S3Disk::open_to_read(const std::string& path) {
  std::optional<std::string> content = client_.find(path);
  return content ? std::make_unique<FetchedObject>(std::move(*content)) : nullptr;
}

std::unique_ptr<OutputFile> S3Disk::open(const std::string& path) {
  return std::make_unique<FetchedObject>(client_.find(path).value_or(""));
}

void S3Disk::rename(const std::string& from, const std::string& to) {
  client_.copy(from, to);
  client_.remove(from);
}

std::vector<std::string> S3Disk::list(const std::string& folder) const {
  std::vector<std::string> paths;
  for (FileStore::Entry& object : client_.list_under(folder + '/')) paths.push_back(std::move(object.path));
  return paths;
}

}  // namespace tidegate::s3
