#include "formats/protobuf/proto_files.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <array>
#include <vector>

namespace tidegate::protobuf {
namespace {

constexpr const char* root_name = "the schema";

struct BuiltIn {
  std::string_view name;
  std::string_view text;
};

/// Confluent's clients never register these, and libprotobuf has only those under google/protobuf/.
constexpr std::array<BuiltIn, 9> built_ins{{
    {"confluent/type/decimal.proto",
     "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"},
    {"confluent/types/decimal.proto", R"(import public "confluent/type/decimal.proto";)"},
    {"google/type/date.proto",
     "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"},
    {"google/type/timeofday.proto",
     "package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; "
     "int32 nanos = 4; }"},
    {"google/type/decimal.proto", "package google.type; message Decimal { string value = 1; }"},
    {"google/type/money.proto",
     "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"},
    {"google/type/latlng.proto",
     "package google.type; message LatLng { double latitude = 1; double longitude = 2; }"},
    {"google/type/fraction.proto",
     "package google.type; message Fraction { int64 numerator = 1; int64 denominator = 2; }"},
    {"google/type/dayofweek.proto",
     "package google.type; enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; "
     "WEDNESDAY = 3; THURSDAY = 4; FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }"},
}};

/// Keeps the first error of parsing or of building a file.
struct FirstError final : pb::io::ErrorCollector, pb::DescriptorPool::ErrorCollector {
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}, column {}: {:.300}", line + 1, column + 1, message);
  }
  void AddError(const std::string& /*file*/, const std::string& element, const pb::Message* /*descriptor*/,
                ErrorLocation /*location*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("`{:.200}`: {:.300}", element, message);
  }
  [[noreturn]] void refuse(const std::string& name) const {
    throw BadSchema(name == root_name ? text : fmt::format("in {:.200}, {}", name, text));
  }

  std::string text;
};

/// The parser recurses with no limit of its own.
void check_nesting(std::string_view text) {
  FirstError ignored;
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  std::size_t depth = 0;
  for (pb::io::Tokenizer tokens(&stream, &ignored); tokens.Next();) {
    const std::string& token = tokens.current().text;
    if (token == "{" && ++depth > MessageSchema::max_depth) throw BadSchema("it is nested more than 64 deep");
    if (token == "}" && depth > 0) --depth;
  }
}

/// The library parses the value of a custom option, also with no limit, if it knows the option. None bears on
/// decoding, so the files that define options lose their definitions.
void drop_extensions(pb::DescriptorProto& message) {
  message.clear_extension();
  for (pb::DescriptorProto& inner : *message.mutable_nested_type()) drop_extensions(inner);
}

}  // namespace

ProtoFiles::ProtoFiles(std::string_view text, const FindImport& find_import) {
  // The library would write its own warnings to standard error.
  const pb::LogSilencer silence;
  pool_.AllowUnknownDependencies();
  try {
    root_ = build(root_name, parse(root_name, text), find_import);
  } catch (const pb::FatalException& fault) {
    throw BadSchema(fmt::format("{:.300}", fault.message()));
  }
}

pb::FileDescriptorProto ProtoFiles::parse(const std::string& name, std::string_view text) {
  text_bytes_ += text.size();
  if (text_bytes_ > MessageSchema::max_bytes) throw BadSchema("it is larger than 1 MiB");
  pb::FileDescriptorProto file;
  // Every statement of a `.proto` file has a character that base64 lacks.
  if (std::string bytes;
      absl::Base64Unescape({text.data(), text.size()}, &bytes) && file.ParseFromString(bytes))
    return file;
  file.Clear();
  check_nesting(text);
  FirstError error;
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokens(&stream, &error);
  pb::compiler::Parser parser;
  parser.RecordErrorsTo(&error);
  if (parser.Parse(&tokens, &file) && error.text.empty()) return file;
  if (text.find("edition = ") != std::string_view::npos)
    error.text += " Only proto2 and proto3 can be read, not editions.";
  error.refuse(name);
}

const pb::FileDescriptor* ProtoFiles::build(const std::string& name, pb::FileDescriptorProto file,
                                            const FindImport& find_import) {
  for (const std::string& dependency : file.dependency()) import(dependency, find_import);
  file.set_name(name);
  file.clear_source_code_info();
  file.clear_service();
  file.clear_extension();
  for (pb::DescriptorProto& message : *file.mutable_message_type()) drop_extensions(message);
  FirstError error;
  const pb::FileDescriptor* built = pool_.BuildFileCollectingErrors(file, &error);
  if (built == nullptr) error.refuse(name);
  return built;
}

void ProtoFiles::import(const std::string& name, const FindImport& find_import) {
  constexpr std::size_t max_imports = 256;
  if (!imported_.insert(name).second) return;
  if (imported_.size() > max_imports) throw BadSchema("it imports more than 256 files");
  const auto* built_in = std::ranges::find(built_ins, name, &BuiltIn::name);
  const pb::FileDescriptor* well_known = name.starts_with("google/protobuf/")
                                             ? pb::DescriptorPool::generated_pool()->FindFileByName(name)
                                             : nullptr;
  pb::FileDescriptorProto file;
  if (well_known != nullptr) {
    well_known->CopyTo(&file);
  } else if (built_in != built_ins.end()) {
    file = parse(name, std::string(R"(syntax = "proto3"; )").append(built_in->text));
  } else if (const std::optional<std::string> text = find_import(name)) {
    file = parse(name, *text);
  } else {
    if (first_missing_.empty() && name != "confluent/meta.proto") first_missing_ = name;
    return;
  }
  build(name, std::move(file), find_import);
}

void ProtoFiles::require_types(const pb::Descriptor& message) {
  for (std::vector<const pb::Descriptor*> open{&message}; !open.empty();) {
    const pb::Descriptor* const next = open.back();
    open.pop_back();
    if (!checked_.insert(next).second) continue;
    for (int index = 0; index < next->field_count(); ++index) {
      const pb::FieldDescriptor& field = *next->field(index);
      const pb::Descriptor* const inner = field.message_type();
      const pb::EnumDescriptor* const choices = field.enum_type();
      if (inner != nullptr) open.push_back(inner);
      if ((inner == nullptr || pool_.FindMessageTypeByName(inner->full_name()) == inner) &&
          (choices == nullptr || pool_.FindEnumTypeByName(choices->full_name()) == choices))
        continue;
      throw BadSchema(fmt::format(
          "the type of `{:.200}` is not defined{}", field.full_name(),
          first_missing_.empty() ? "" : fmt::format(", and {:.200} was not found", first_missing_)));
    }
  }
}

}  // namespace tidegate::protobuf
