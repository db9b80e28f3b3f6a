#include "connectors/iceberg/avro_file.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <memory>
#include <mutex>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/varint.hpp"
#include "connectors/iceberg/varint.hpp"

namespace tidegate::iceberg {
namespace {

constexpr std::size_t marker_bytes = 16;

/// Detects a truncated file, which libavro would read as a shorter one. The header and each block end with
/// the same sync marker, so the last bytes of a whole file with records also occur earlier in it. Returns how
/// often they occur, counting up to 2.
int count_end_markers(std::string_view content) {
  if (content.size() <= marker_bytes) return 0;
  const std::size_t last = content.size() - marker_bytes;
  return content.find(content.substr(last)) == last ? 1 : 2;
}

std::string in_ascii(std::string_view schema) {
  std::string ascii;
  for (std::size_t index = 0; index < schema.size(); ++index) {
    if (const auto byte = static_cast<unsigned char>(schema[index]); byte >= 0x80) {
      ascii += fmt::format("_x{:02X}", byte);
    } else if (schema.substr(index, 2) == R"(\u)") {
      ascii += '_';
    } else {
      if (byte == '\\' && index + 1 < schema.size()) ascii += schema[index++];
      ascii += schema[index];
    }
  }
  return ascii;
}

}  // namespace

AvroValue::AvroValue(avro_value_t value) : value_(value) {
  if (is(AVRO_UNION) && avro_value_get_current_branch(&value, &value_) != 0) value_ = {};
}

AvroValue AvroValue::operator[](const char* name) const {
  avro_value_t field{};
  const bool found = is(AVRO_RECORD) && avro_value_get_by_name(&value_, name, &field, nullptr) == 0;
  return found ? AvroValue(field) : AvroValue();
}

AvroValue AvroValue::at(std::size_t index) const {
  avro_value_t item{};
  const bool found =
      (is(AVRO_RECORD) || is(AVRO_ARRAY)) && avro_value_get_by_index(&value_, index, &item, nullptr) == 0;
  return found ? AvroValue(item) : AvroValue();
}

std::size_t AvroValue::size() const {
  std::size_t count = 0;
  if (is(AVRO_ARRAY) || is(AVRO_RECORD)) avro_value_get_size(&value_, &count);
  return count;
}

std::optional<bool> AvroValue::flag() const {
  int value = 0;
  return is(AVRO_BOOLEAN) && avro_value_get_boolean(&value_, &value) == 0 ? std::optional(value != 0)
                                                                          : std::nullopt;
}

AvroValue AvroValue::of_column(std::int64_t id) const {
  for (std::size_t index = 0, count = size(); index < count; ++index) {
    if (const AvroValue entry = at(index); entry["key"].integer() == id) return entry["value"];
  }
  return {};
}

std::optional<std::int64_t> AvroValue::integer() const {
  std::int32_t small = 0;
  std::int64_t large = 0;
  if (is(AVRO_INT32) && avro_value_get_int(&value_, &small) == 0) return small;
  if (is(AVRO_INT64) && avro_value_get_long(&value_, &large) == 0) return large;
  return std::nullopt;
}

std::optional<std::string_view> AvroValue::bytes() const {
  std::size_t size = 0;
  const void* raw = nullptr;
  const char* text = nullptr;
  if (is(AVRO_BYTES) && avro_value_get_bytes(&value_, &raw, &size) == 0)
    return std::string_view(static_cast<const char*>(raw), size);
  // The size of a string counts its final zero.
  if (is(AVRO_STRING) && avro_value_get_string(&value_, &text, &size) == 0 && size > 0)
    return std::string_view(text, size - 1);
  return std::nullopt;
}

std::string with_ascii_names(std::string content) {
  // The header is four magic bytes and a map of strings, which is written in blocks.
  std::string_view rest = content;
  const auto take_text = [&] { return take_bytes_of(rest, static_cast<std::uint64_t>(take_zigzag(rest))); };
  take_bytes_of(rest, 4);
  for (std::int64_t left = 0; (left = take_zigzag(rest)) != 0;) {
    // A negative count is followed by the block's size, which libavro ignores, so it need not be updated.
    if (left < 0) take_zigzag(rest);
    for (; left != 0; left += left < 0 ? 1 : -1) {
      const bool is_schema = take_text() == "avro.schema";
      const std::size_t start = content.size() - rest.size();
      const std::string_view value = take_text();
      if (!is_schema) continue;
      const std::string schema = in_ascii(value);
      std::array<char, max_varint_length> room{};
      std::string length(room.data(), write_varint(room.data(), zigzag(std::ssize(schema))));
      content.replace(start, content.size() - rest.size() - start, length.append(schema));
      return content;
    }
  }
  return content;
}

void for_each_record(std::string content, const std::string& name,
                     const std::function<void(AvroValue)>& visit) {
  // libavro has one global buffer for its error messages, so only one thread may use it at a time.
  static std::mutex library;
  const std::lock_guard lock(library);
  const auto fail = [&](std::string_view cause) {
    throw Failure(fmt::format("cannot read {}: {}", json_string(name), json_string(cause)));
  };
  const int markers = count_end_markers(content);
  if (markers == 0) fail("it is cut short");
  try {
    content = with_ascii_names(std::move(content));
  } catch (const Failure& failure) {
    fail(failure.what());
  }

  const std::unique_ptr<FILE, int (*)(FILE*)> stream(::fmemopen(content.data(), content.size(), "rb"),
                                                     std::fclose);
  avro_file_reader_t opened = nullptr;
  if (!stream || avro_file_reader_fp(stream.get(), "the file", 0, &opened) != 0) fail(avro_strerror());
  const std::unique_ptr<avro_file_reader_t_, int (*)(avro_file_reader_t)> reader(opened,
                                                                                 avro_file_reader_close);
  const std::unique_ptr<avro_obj_t, int (*)(avro_schema_t)> schema(avro_file_reader_get_writer_schema(opened),
                                                                   avro_schema_decref);
  const std::unique_ptr<avro_value_iface_t, void (*)(avro_value_iface_t*)> kind(
      avro_generic_class_from_schema(schema.get()),
      [](avro_value_iface_t* made) { avro_value_iface_decref(made); });
  avro_value_t value{};
  if (!kind || avro_generic_value_new(kind.get(), &value) != 0) fail(avro_strerror());
  const std::unique_ptr<avro_value_t, void (*)(avro_value_t*)> owned(&value, avro_value_decref);

  int result = 0;
  bool has_records = false;
  for (; (result = avro_file_reader_read_value(opened, &value)) == 0; has_records = true)
    visit(AvroValue(value));
  if (result != EOF) fail(avro_strerror());
  if (has_records && markers == 1) fail("it is cut short");
}

}  // namespace tidegate::iceberg
