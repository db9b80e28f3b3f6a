#include "connectors/s3/s3_source.hpp"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <future>
#include <utility>

#include "base/log.hpp"
#include "base/stop_request.hpp"
#include "connectors/file/whole_file_source.hpp"
#include "connectors/s3/s3_client.hpp"

namespace tidegate::s3 {
namespace {

class S3Object final : public WholeFile {
 public:
  S3Object(S3Client& client, FileStore::Entry entry) : client_(client), entry_(std::move(entry)) {}

  std::uint64_t size() const override { return entry_.size; }
  FileMark mark() const override {
    return {.offset = entry_.size + 1, .head = XXH3_64bits(entry_.version.data(), entry_.version.size())};
  }
  bool is_remote() const override { return true; }
  void rest() override { std::string().swap(block_); }

  void read(std::uint64_t offset, std::size_t count, char* out) override {
    if (count == 0) return;
    streak_ = offset == read_to_ ? streak_ + count : 0;
    read_to_ = offset + count;
    if (offset < block_at_ || read_to_ > block_at_ + block_.size()) fetch(offset, count);
    std::memcpy(out, block_.data() + (offset - block_at_), count);
  }

 private:
  /// A request costs far more than its bytes. So a small object is fetched whole, and one that is being read
  /// in order is fetched ever further ahead.
  void fetch(std::uint64_t offset, std::size_t count) {
    constexpr std::uint64_t small = std::uint64_t{256} << 10U;
    constexpr std::uint64_t most_ahead = std::uint64_t{8} << 20U;
    const std::uint64_t begin = size() <= small ? 0 : offset;
    const std::uint64_t end = size() <= small ? size() : offset + count + std::min(streak_, most_ahead);
    block_ = client_.read(entry_, begin, std::min(end, size()) - begin);
    block_at_ = begin;
  }

  S3Client& client_;
  FileStore::Entry entry_;
  std::string block_;
  std::uint64_t block_at_ = 0;
  std::uint64_t read_to_ = 0;
  std::uint64_t streak_ = 0;  ///< The bytes that have been read in order.
};

/// Lists on a thread of its own after the first time, so that a live run does not wait for that.
class S3Store final : public FileStore {
 public:
  explicit S3Store(const SourcePlan& source) : source_(source.name), patterns_(source.paths) {}
  S3Store(const S3Store&) = delete;
  S3Store& operator=(const S3Store&) = delete;
  ~S3Store() override { is_closing_ = true; }

  std::optional<Listing> list() override {
    using namespace std::chrono_literals;
    constexpr auto interval = 2s;
    const auto now = std::chrono::steady_clock::now();
    if (!listed_at_) {
      listed_at_ = now;
      return list_all();
    }
    if (!listing_.valid() && now >= *listed_at_ + interval)
      listing_ = std::async(std::launch::async, [this] { return list_all(); });
    if (!listing_.valid() || listing_.wait_for(0s) != std::future_status::ready) return std::nullopt;
    listed_at_ = now;
    try {
      Listing listing = listing_.get();
      if (std::exchange(is_failing_, false)) log_info("source {}: S3 answers again", source_);
      return listing;
    } catch (const Failure& failure) {
      if (!std::exchange(is_failing_, true))
        log_warning("source {}: new files wait until this passes: {}", source_, failure.what());
      return std::nullopt;
    }
  }

  std::unique_ptr<WholeFile> open(const Entry& entry) override {
    return std::make_unique<S3Object>(reader_, entry);
  }

 private:
  Listing list_all() {
    Listing listing;
    for (const std::string& pattern : patterns_) listing.push_back(lister_.list(pattern));
    return listing;
  }

  // A wrong address is told at once, whereas a read outlasts an outage of about two minutes.
  static constexpr int list_attempts = 3;
  static constexpr int read_attempts = 13;

  std::string source_;
  std::vector<std::string> patterns_;
  std::atomic<bool> is_closing_ = false;
  S3Client reader_{read_attempts, is_stop_requested};
  S3Client lister_{list_attempts, [this] { return is_closing_ || is_stop_requested(); }};
  std::optional<std::chrono::steady_clock::time_point> listed_at_;
  bool is_failing_ = false;
  std::future<Listing> listing_;  ///< Last, since its destructor waits for the thread.
};

}  // namespace

std::unique_ptr<SourceReader> open_objects(const SourcePlan& source, ReadOptions options) {
  return open_whole_files(source, std::move(options), std::make_unique<S3Store>(source));
}

}  // namespace tidegate::s3
