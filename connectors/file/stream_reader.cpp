#include "connectors/file/stream_reader.hpp"

#include <utility>

#include "connectors/file/file_cursor.hpp"
#include "connectors/file/transcoding_framer.hpp"

namespace tidegate {
namespace {

class StreamReader final : public PartitionReader {
 public:
  StreamReader(InputFile stream, std::string path, const Framing& framing, std::int64_t first_position)
      : stream_(std::move(stream)), path_(std::move(path)), framer_(framing, first_position) {}

  std::string name() const override { return stream_.path(); }

  Chunk read(std::size_t bytes) override {
    return framer_.read(bytes,
                        [&](std::size_t count, Bytes& into) { return stream_.read_ready(count, into); });
  }

  bool ended() const override { return framer_.ended(); }
  std::uint64_t available() override { return framer_.pulled() + (ended() ? 0 : stream_.ready_bytes()); }
  std::uint64_t consumed() const override { return framer_.consumed(); }
  int descriptor() const override { return ended() ? -1 : stream_.descriptor(); }

  std::string cursor() const override {
    return FileCursor{
        .kind = FileCursor::Kind::stream, .path = path_, .framer = {.next = framer_.next_position()}}
        .encode();
  }

 private:
  InputFile stream_;
  std::string path_;
  TranscodingFramer framer_;
};

}  // namespace

std::unique_ptr<PartitionReader> make_stream_reader(InputFile stream, std::string path,
                                                    const Framing& framing, std::int64_t first_position) {
  return std::make_unique<StreamReader>(std::move(stream), std::move(path), framing, first_position);
}

}  // namespace tidegate
