#include "runtime/connectors/stream_reader.hpp"

#include <algorithm>
#include <utility>

#include "runtime/connectors/file_cursor.hpp"

namespace tidegate {
namespace {

class StreamReader final : public PartitionReader {
 public:
  StreamReader(InputFile stream, std::string path, const Framing& framing, std::int64_t first_position)
      : stream_(std::move(stream)),
        path_(std::move(path)),
        framer_(make_framer(framing, {.next = first_position})) {}

  std::string name() const override { return stream_.path(); }

  Chunk read(std::size_t bytes) override {
    while (!ended_) {
      const std::size_t held = held_.size();
      // A long record is framed again on each turn, so the turns grow with it.
      const std::size_t wanted = std::max({bytes, held, std::size_t{1}});
      ended_ = !stream_.read_ready(wanted, held_);
      const std::size_t got = held_.size() - held;
      consumed_ += got;
      if (got == 0 && !ended_) break;
      const std::size_t offered = held_.size();
      Chunk chunk = framer_->frame(held_, ended_);
      if (held_.size() < offered || got < wanted) return chunk;
    }
    return {};
  }

  bool ended() const override { return ended_; }
  std::uint64_t available() override { return consumed_ + (ended_ ? 0 : stream_.ready_bytes()); }
  std::uint64_t consumed() const override { return consumed_; }
  int descriptor() const override { return ended_ ? -1 : stream_.descriptor(); }

  std::string cursor() const override {
    return FileCursor{
        .kind = FileCursor::Kind::stream, .path = path_, .framer = {.next = framer_->state().next}}
        .encode();
  }

 private:
  InputFile stream_;
  std::string path_;
  std::unique_ptr<Framer> framer_;
  Bytes held_;
  std::uint64_t consumed_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<PartitionReader> make_stream_reader(InputFile stream, std::string path,
                                                    const Framing& framing, std::int64_t first_position) {
  return std::make_unique<StreamReader>(std::move(stream), std::move(path), framing, first_position);
}

}  // namespace tidegate
