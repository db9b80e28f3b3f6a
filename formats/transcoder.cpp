#include "formats/transcoder.hpp"

#include <utility>

#include "base/failure.hpp"
#include "base/utf8.hpp"
#include "formats/input_formats.hpp"

namespace tidegate {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t longest_mark = 4;

/// The encoding that a byte-order mark other than UTF-8's says. Empty without one.
std::string marked_encoding(std::string_view start) {
  if (start.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (start.starts_with("\xFE\xFF")) return "UTF-16BE";
  return "";
}

}  // namespace

bool Transcoder::is_needed(const Framing& framing, std::string_view start) {
  if (start.size() >= Decompressor::magic_bytes ? Decompressor::may_fit(start)
                                                : is_compressed_name(framing.name)) {
    return true;
  }
  Transcoder trial(framing);
  if (trial.is_text_ && !trial.encoding_.empty()) return true;
  Bytes text;
  trial.input().append(start);
  trial.decode(detection_bytes, start.size() >= Decompressor::magic_bytes, text);
  return trial.recoder_ || trial.bare_returns_;
}

Transcoder::Transcoder(const Framing& framing)
    : name_(framing.name),
      encoding_(framing.source.text.encoding == "utf-8" ? "" : framing.source.text.encoding),
      knows_encoding_(framing.format == Format::msgpack || framing.format == Format::avro),
      is_text_(!knows_encoding_) {}

void Transcoder::decode(std::size_t most, bool last, Bytes& out) {
  unpack(most, last);
  if (!knows_packing_) return;
  recode(last && needs_input_);
  if (knows_encoding_) end_lines(last && needs_input_, out);
}

void Transcoder::unpack(std::size_t most, bool last) {
  if (!knows_packing_) {
    if (!last && packed_.size() < Decompressor::magic_bytes && Decompressor::may_fit(packed_.view())) return;
    knows_packing_ = true;
    decompressor_ = Decompressor::make(packed_.view(), name_);
  }
  std::string_view rest = packed_.view().substr(packed_used_);
  if (decompressor_) {
    const std::size_t before = unpacked_.size();
    decompressor_->unpack(rest, most, unpacked_);
    needs_input_ = unpacked_.size() - before < most;
  } else {
    unpacked_.append(rest);
  }
  packed_used_ = needs_input_ ? 0 : packed_.size() - rest.size();
  if (needs_input_) packed_.clear();
  if (needs_input_ && last && decompressor_ && !decompressor_->is_whole()) {
    throw Failure(name_ + ": the compressed data is cut off, so records are missing");
  }
}

void Transcoder::recode(bool last) {
  if (!knows_encoding_) {
    // A whole line must not wait for the next, however short it is.
    const std::string_view start = unpacked_.view();
    const bool is_line =
        start.size() > 1 && start.find('\n') != std::string_view::npos &&
        start.substr(0, longest_mark).find_first_of("\0\xFE\xFF"sv) == std::string_view::npos;
    if (!last && start.size() < longest_mark && !is_line) return;
    knows_encoding_ = true;
    // A byte-order mark outweighs a setting that was made for other files.
    const std::string shown = marked_encoding(unpacked_.view());
    if (!shown.empty() || unpacked_.view().starts_with(byte_order_mark)) encoding_ = shown;
    if (!encoding_.empty()) recoder_.emplace(encoding_);
  }
  const std::size_t used =
      recoder_ ? recoder_->convert(unpacked_.view(), text_) : text_.append(unpacked_.view()).size;
  unpacked_ = Bytes(unpacked_.view().substr(used));
  // Half a character must spoil its record.
  if (last && !std::exchange(unpacked_, {}).empty()) text_.append('\xFF');
}

void Transcoder::end_lines(bool last, Bytes& out) {
  const std::string_view text = text_.view();
  if (!knows_lines_) {
    const std::string_view start = text.substr(0, detection_bytes - passed_);
    const bool has_feed = !is_text_ || start.find('\n') != std::string_view::npos;
    if (!has_feed && !last && passed_ + text.size() < detection_bytes) {
      if (text.find('\r') != std::string_view::npos) return;
      // Text without a line end is the same either way, and JSON objects need none.
      passed_ += out.append(text).size;
      return text_.clear();
    }
    knows_lines_ = true;
    bare_returns_ =
        !has_feed && start.substr(0, start.find_last_not_of('\r') + 1).find('\r') != std::string_view::npos;
  }
  if (bare_returns_) {
    for (const char byte : text) {
      if (byte != '\n' || !after_return_) out.append(byte == '\r' ? '\n' : byte);
      after_return_ = byte == '\r';
    }
  } else {
    out.append(text);
  }
  text_.clear();
}

}  // namespace tidegate
