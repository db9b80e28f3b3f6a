#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/prefetch.hpp"
#include "formats/avro/avro_container.hpp"
#include "formats/avro/avro_values.hpp"
#include "formats/input_formats.hpp"

namespace tidegate {
namespace avro {
namespace {

/// Cuts a container file into records, a whole block at a time. Its state's `header` has the sync
/// marker, the codec's number and the schema in a row, so that it can resume before any block. Each step
/// takes bytes off the front of `rest`, and returns false if it has to wait for more.
class ContainerFramer final : public Framer {
 public:
  ContainerFramer(const Framing& framing, FramerState state)
      : Framer(framing, std::move(state)),
        max_block_bytes_(4 * std::min(framing.record_bytes, std::size_t{64} << 20U)) {}

  Chunk frame(Bytes& input, bool last) override {
    Chunk chunk = start_chunk();
    std::string_view rest = input.view();
    input_ = input.data();
    weight_ = 0;
    has_more_ = false;
    try {
      if (!schemas_ && !state_.header.empty()) use_header();
      while (!rest.empty() && !has_more_ && step(rest, last, chunk)) {
      }
    } catch (const BadSchema& fault) {
      throw Failure(fmt::format("{}: its Avro schema cannot be used: {}", framing_.name, fault.what()));
    } catch (const Failure& fault) {
      throw Failure(fmt::format("{}: {}", framing_.name, fault.what()));
    }
    chunk.format = schemas_;
    const std::size_t used = input.size() - rest.size();
    if (weight_ > 0) input_per_weight_ = static_cast<double>(used) / static_cast<double>(weight_);
    if (codec_ == Codec::null) {
      take_input(chunk, input, used);
    } else {
      expect_like(chunk);
      drop_front(input, used);
    }
    return chunk;
  }

  /// With their frames, short records of JSON weigh about half as much again as their text.
  std::size_t input_like(std::size_t json_bytes) const override {
    return static_cast<std::size_t>(static_cast<double>(json_bytes) * std::min(1.0, 1.5 * input_per_weight_));
  }

  bool has_more() const override { return has_more_; }

 private:
  using Place = FramerState::Place;
  struct Field {
    Kind kind;  ///< That of `type`, which saves the loop over records a load.
    const Type* type;
  };

  std::string_view sync() const { return std::string_view(state_.header).substr(0, sync_bytes); }

  bool step(std::string_view& rest, bool last, Chunk& chunk) {
    if (state_.place == Place::searching) return search(rest, last);
    // No block starts like the magic, so files that were joined by `cat` can be told apart.
    const bool is_header = state_.header.empty() || file_magic.starts_with(rest.substr(0, file_magic.size()));
    // A little input may unpack to any amount.
    constexpr std::size_t full_weight = std::size_t{4} << 20U;
    has_more_ = !chunk.frames.empty() && (is_header || weight_ >= full_weight);
    if (has_more_) return false;
    return is_header ? take_header(rest, last) : take_block(rest, last, chunk);
  }

  bool take_header(std::string_view& rest, bool last) {
    const std::optional<FileHeader> header = take_file_header(rest);
    if (!header && (last || rest.size() >= file_magic.size() + max_header_bytes))
      throw Failure("its Avro header is cut off, damaged, or larger than 4 MiB");
    if (!header) return false;
    state_.header =
        std::string(header->sync).append(1, static_cast<char>(header->codec)).append(header->schema);
    state_.place = Place::between;
    use_header();
    return true;
  }

  void use_header() {
    if (state_.header.size() <= sync_bytes) throw Failure("a saved input position is damaged");
    codec_ = static_cast<Codec>(state_.header[sync_bytes]);
    schema_ = std::make_shared<const Schema>(std::string_view(state_.header).substr(sync_bytes + 1));
    const Type& root = schema_->root();
    fields_.clear();
    for (const Type* type : root.kind == Kind::record ? root.parts : std::vector{&root})
      fields_.push_back({type->kind, type});
    auto schemas = std::make_shared<SchemaSet>();
    schemas->own = schema_;
    schemas->is_of_file = true;
    schemas_ = std::move(schemas);
  }

  bool take_block(std::string_view& rest, bool last, Chunk& chunk) {
    std::string_view body = rest;
    const std::optional<std::uint64_t> stated_count = take_varint(body);
    const std::optional<std::uint64_t> stated_size = stated_count ? take_varint(body) : std::nullopt;
    if (!stated_size && !last && rest.size() < 2 * max_varint_length) return false;
    const std::int64_t count = unzigzag(stated_count.value_or(1));
    const std::int64_t size = unzigzag(stated_size.value_or(1));
    if (count < 0 || size < 0) return lose_block(rest, chunk);
    const auto bytes = static_cast<std::size_t>(size);
    // A size past the limit may be damage, which a marker before its end would show.
    if (body.size() < std::min(bytes, max_block_bytes_) + sync_bytes) return last && lose_block(rest, chunk);
    if (bytes > max_block_bytes_) {
      if (body.substr(0, max_block_bytes_).find(sync()) == std::string_view::npos) refuse_large_block();
      return lose_block(rest, chunk);
    }
    if (body.substr(bytes, sync_bytes) != sync()) return lose_block(rest, chunk);
    rest = body.substr(bytes + sync_bytes);
    add_records(body.substr(0, bytes), count, chunk);
    return true;
  }

  bool lose_block(std::string_view& rest, Chunk& chunk) {
    reject(chunk, {}, "an Avro block is cut off or damaged, and its records are lost");
    rest.remove_prefix(1);
    state_.place = Place::searching;
    return true;
  }

  bool search(std::string_view& rest, bool last) {
    const std::size_t found = rest.find(sync());
    if (found == std::string_view::npos) {
      rest.remove_prefix(rest.size() - (last ? 0 : std::min(rest.size(), sync_bytes - 1)));
      return false;
    }
    rest.remove_prefix(found + sync_bytes);
    state_.place = Place::between;
    return true;
  }

  [[noreturn]] void refuse_large_block() const {
    throw Failure(
        fmt::format("the Avro block at record {} is larger than {} bytes, or unpacks to far more; write "
                    "smaller blocks, or raise `limits.record_bytes`",
                    state_.next, max_block_bytes_));
  }

  /// Once one record is out of step, nothing shows where the damage began, so a block is taken whole or not
  /// at all.
  void add_records(std::string_view block, std::int64_t count, Chunk& chunk) {
    const std::size_t earlier_bytes = chunk.bytes.size();
    const std::size_t earlier_frames = chunk.frames.size();
    try {
      if (codec_ != Codec::null) {
        const Unpacking outcome = unpack_block(codec_, block, max_block_bytes_, chunk.bytes);
        if (outcome == Unpacking::too_large) refuse_large_block();
        if (outcome == Unpacking::damaged) refuse_value("it cannot be unpacked, or fails its checksum");
        block = chunk.bytes.view().substr(earlier_bytes);
      }
      weight_ += cut_records(block, codec_ == Codec::null ? input_ : chunk.bytes.data(), count, chunk);
    } catch (const Undecodable& fault) {
      chunk.bytes.truncate(earlier_bytes);
      chunk.frames.resize(earlier_frames);
      return reject(chunk, {}, fmt::format("an Avro block of {} records is lost: {}", count, fault.what()));
    }
    state_.next += count;
    if (block.size() <= framing_.record_bytes) return;
    for (Frame& frame : std::span(chunk.frames).subspan(earlier_frames)) {
      if (frame.text.size <= framing_.record_bytes) continue;
      frame.text.size = 0;
      frame.reject_reason = chunk.bytes.append(too_long());
    }
  }

  /// Adds a frame for each record, with its offset from `start`. Returns about how much memory the frames and
  /// their events take.
  [[gnu::noinline]] std::size_t cut_records(std::string_view block, const char* start, std::int64_t count,
                                            Chunk& chunk) const {
    const Type& root = schema_->root();
    const std::span<const Field> fields = fields_;
    const std::size_t least = sizeof(Frame) + (root.kind == Kind::record ? root.size : 0);
    const std::size_t most = 4 * max_block_bytes_;
    if (static_cast<std::size_t>(count) > most / least) refuse_large_block();
    std::size_t weight = block.size() + static_cast<std::size_t>(count) * least;
    Input in(block);
    ValueReader values(*schema_, in.at, ValueReader::Checks::structure);
    for (std::int64_t position = state_.next, end = position + count; position < end; ++position) {
      const char* const record = in.at;
      values.start_record(record);
      for (const Field& field : fields) skip(field, in, values);
      Frame& frame = chunk.frames.emplace_back();
      prefetch_line(&frame + 2 * prefetch_distance);
      frame.position = {position};
      frame.text =
          Span::between(static_cast<std::size_t>(record - start), static_cast<std::size_t>(in.at - start));
      weight += values.expansion();
      if (weight > most) refuse_large_block();
    }
    if (in.left() > 0) refuse_value("it has more bytes than records");
    return weight;
  }

  [[gnu::always_inline]] static void skip(const Field& field, Input& in, ValueReader& values) {
    if (field.kind == Kind::string) [[likely]]
      return static_cast<void>(in.take_bytes());
    const Type& type = field.kind == Kind::choice ? in.take_branch(*field.type) : *field.type;
    const Kind kind = field.kind == Kind::choice ? type.kind : field.kind;
    if (kind == Kind::integer) {
      in.take_long();
    } else if (kind == Kind::float64) {
      in.take(sizeof(double));
    } else if (kind == Kind::string) {
      in.take_bytes();
    } else if (kind != Kind::null) {
      in.at = values.read(type, in, nullptr);
    }
  }

  std::size_t max_block_bytes_;
  Codec codec_ = Codec::null;
  std::shared_ptr<const Schema> schema_;
  std::vector<Field> fields_;  ///< Of its record, or else its one type.
  std::shared_ptr<const SchemaSet> schemas_;
  std::size_t weight_ = 0;  ///< Of the chunk that is being made.
  double input_per_weight_ = 1;
  const char* input_ = nullptr;  ///< Records that are not compressed stay where they are in it.
  bool has_more_ = false;
};

}  // namespace
}  // namespace avro

std::unique_ptr<Framer> make_avro_framer(const Framing& framing, FramerState state) {
  return std::make_unique<avro::ContainerFramer>(framing, std::move(state));
}

}  // namespace tidegate
