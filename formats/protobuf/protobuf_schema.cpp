#include "formats/protobuf/protobuf_schema.hpp"

#include <fmt/format.h>

#include <vector>

#include "base/varint.hpp"
#include "formats/protobuf/proto_files.hpp"
#include "formats/protobuf/protobuf_json.hpp"
#include "formats/protobuf/protobuf_types.hpp"

namespace tidegate::protobuf {
namespace {

/// The file's messages and those inside them, but not the entries of maps.
std::vector<const pb::Descriptor*> messages_of(const pb::FileDescriptor& file) {
  std::vector<const pb::Descriptor*> all;
  all.reserve(static_cast<std::size_t>(file.message_type_count()));
  for (int index = 0; index < file.message_type_count(); ++index) all.push_back(file.message_type(index));
  for (std::size_t next = 0; next < all.size(); ++next) {
    for (int index = 0; index < all[next]->nested_type_count(); ++index) {
      if (const pb::Descriptor* inner = all[next]->nested_type(index); inner->map_key() == nullptr)
        all.push_back(inner);
    }
  }
  return all;
}

const pb::Descriptor& find_message(const pb::FileDescriptor& file, const std::string& name) {
  if (name.empty() && file.message_type_count() == 1) return *file.message_type(0);
  for (const std::string& full_name : {name, file.package() + '.' + name}) {
    if (const pb::Descriptor* found = file.pool()->FindMessageTypeByName(full_name)) return *found;
  }
  if (file.message_type_count() == 0) throw BadSchema("it defines no message");
  std::vector<std::string> names;
  for (const pb::Descriptor* message : messages_of(file)) names.push_back(message->full_name());
  throw BadSchema(fmt::format("`message` must name one of its messages: {:.300}",
                              fmt::format("{}", fmt::join(names, ", "))));
}

/// The indexes are a count and then the path from the file to a message. A count of 0 stands for the first.
const pb::Descriptor& take_indexes(const pb::FileDescriptor& file, std::string_view& value) {
  constexpr const char* fault = "the Protobuf message's indexes name no message of its schema";
  const auto take_number = [&] {
    const std::int64_t number = unzigzag(take_varint(value).value_or(1));
    if (number < 0) refuse_value(fault);
    return number;
  };
  std::int64_t left = take_number();
  std::int64_t index = left-- == 0 ? 0 : take_number();
  if (index >= file.message_type_count()) refuse_value(fault);
  const pb::Descriptor* message = file.message_type(static_cast<int>(index));
  for (; left > 0; --left) {
    index = take_number();
    if (index >= message->nested_type_count()) refuse_value(fault);
    message = message->nested_type(static_cast<int>(index));
  }
  return *message;
}

class ProtobufSchema final : public MessageSchema {
 public:
  /// Without a `message`, values start with indexes.
  ProtobufSchema(std::unique_ptr<ProtoFiles> files, const pb::Descriptor* message)
      : MessageSchema(files->text_bytes()), files_(std::move(files)), message_(message) {}

  void append_json(Bytes& out, std::string_view value) const override {
    const pb::Descriptor& message = message_ != nullptr ? *message_ : take_indexes(files_->root(), value);
    append_message(out, message, value, ExpansionLimit(*this));
  }

  ColumnType record_type(std::string_view value) const override {
    const pb::FileDescriptor& file = files_->root();
    // Of several messages, only a value says which one it is.
    if (message_ == nullptr && value.empty())
      return file.message_type_count() == 1 ? type_of_message(*file.message_type(0)) : ColumnType();
    return type_of_message(message_ != nullptr ? *message_ : take_indexes(file, value));
  }

 private:
  std::unique_ptr<ProtoFiles> files_;
  const pb::Descriptor* message_;
};

}  // namespace

std::shared_ptr<const MessageSchema> compile_message(std::string_view text, const FindImport& find_import,
                                                     const std::string& message) {
  auto files = std::make_unique<ProtoFiles>(text, find_import);
  const pb::Descriptor& found = find_message(files->root(), message);
  files->require_types(found);
  return std::make_shared<const ProtobufSchema>(std::move(files), &found);
}

std::shared_ptr<const MessageSchema> compile_indexed(std::string_view text, const FindImport& find_import) {
  auto files = std::make_unique<ProtoFiles>(text, find_import);
  for (const pb::Descriptor* message : messages_of(files->root())) files->require_types(*message);
  return std::make_shared<const ProtobufSchema>(std::move(files), nullptr);
}

}  // namespace tidegate::protobuf
