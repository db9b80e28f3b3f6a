#include "connectors/iceberg/avro_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "formats/avro/avro_container.hpp"
#include "formats/avro/avro_values.hpp"

namespace tidegate::iceberg {
namespace {

/// Writers start a new manifest at 8 MB, which some of them put in one block.
constexpr std::size_t max_block_bytes = std::size_t{256} << 20U;

void visit_block(const avro::Schema& schema, std::string_view block, std::size_t count,
                 const std::function<void(const AvroValue&)>& visit) {
  // No record of Iceberg's is empty, and empty ones could be claimed without end.
  if (count > block.size()) refuse_value("a block has more records than bytes");
  avro::Input in(block);
  for (; count > 0; --count) {
    avro::ValueReader(schema, in.at, avro::ValueReader::Checks::structure).read(schema.root(), in, nullptr);
    visit(AvroValue(schema.root(), in));
  }
  if (in.left() > 0) refuse_value("a block has more bytes than records");
}

void visit_file(std::string_view content, const std::function<void(const AvroValue&)>& visit) {
  const std::optional<avro::FileHeader> header = avro::take_file_header(content);
  if (!header) refuse_value("its Avro header is cut off, damaged, or larger than 4 MiB");
  const avro::Schema schema(header->schema);
  Bytes spare;
  for (avro::Input in(content); in.left() > 0; spare.clear()) {
    const std::size_t count = in.take_count();
    const std::string_view block = in.take_bytes();
    if (in.take(avro::sync_bytes) != header->sync)
      refuse_value("a block does not end with the file's marker");
    if (header->codec == avro::Codec::null) {
      spare.append(block);
    } else if (avro::unpack_block(header->codec, block, max_block_bytes, spare) != avro::Unpacking::done) {
      refuse_value("a block is damaged, or unpacks to more than 256 MiB");
    }
    visit_block(schema, spare.view(), count, visit);
  }
}

}  // namespace

AvroValue::AvroValue(const avro::Type& stated, avro::Input& in) {
  using avro::Kind;
  switch (const avro::Type& type = in.take_branch(stated); type.kind) {
    case Kind::boolean:
      scalar_ = in.take_boolean() == "true";
      return;
    case Kind::integer:
      scalar_ = in.take_long();
      return;
    case Kind::string:
    case Kind::bytes:
      scalar_ = in.take_bytes();
      return;
    case Kind::float32:
    case Kind::float64:
      in.take(type.kind == Kind::float32 ? sizeof(float) : sizeof(double));
      return;
    case Kind::fixed:
      in.take(type.size);
      return;
    case Kind::enumeration:
      in.take_symbol(type);
      return;
    case Kind::record:
      names_ = type.names;
      parts_.reserve(type.parts.size());
      for (const avro::Type* field : type.parts) parts_.emplace_back(*field, in);
      return;
    case Kind::array:
    case Kind::map:
      take_items(type, in);
      return;
    case Kind::null:
    case Kind::choice:
      return;
  }
}

void AvroValue::take_items(const avro::Type& type, avro::Input& in) {
  while (std::uint64_t count = in.take_block_count()) {
    for (; count > 0; --count) {
      if (type.kind == avro::Kind::map) in.take_bytes();
      parts_.emplace_back(*type.parts.front(), in);
    }
  }
}

const AvroValue& AvroValue::operator[](std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  return at(found == names_.end() ? parts_.size() : static_cast<std::size_t>(found - names_.begin()));
}

const AvroValue& AvroValue::at(std::size_t index) const {
  static const AvroValue absent;
  return index < parts_.size() ? parts_[index] : absent;
}

const AvroValue& AvroValue::of_column(std::int64_t id) const {
  const auto found =
      std::ranges::find_if(parts_, [&](const AvroValue& entry) { return entry["key"].integer() == id; });
  return at(static_cast<std::size_t>(found - parts_.begin()))["value"];
}

void for_each_record(std::string_view content, const std::string& name,
                     const std::function<void(const AvroValue&)>& visit) {
  try {
    visit_file(content, visit);
  } catch (const Failure& failure) {
    throw Failure(fmt::format("cannot read {}: {}", json_string(name), json_string(failure.what())));
  }
}

}  // namespace tidegate::iceberg
