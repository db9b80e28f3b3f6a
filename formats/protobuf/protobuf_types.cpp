#include "formats/protobuf/protobuf_types.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "formats/schemas/message_schema.hpp"

namespace tidegate::protobuf {
namespace {

class MessageTyper {
 public:
  using Message = google::protobuf::Descriptor;
  using Member = google::protobuf::FieldDescriptor;

  ColumnType of(const Message& message) {
    // Each of Confluent's decimals has its own scale.
    static const std::map<std::string_view, std::string_view> well_known{
        {"google/protobuf/timestamp.proto", "timestamptz"}, {"google/protobuf/duration.proto", "double"},
        {"google/protobuf/struct.proto", "json"},           {"google/type/date.proto", "date"},
        {"google/type/timeofday.proto", "varchar"},         {"google/type/decimal.proto", "decimal(38,9)"},
        {"confluent/type/decimal.proto", "decimal(38,9)"}};
    const std::string& file = message.file()->name();
    if (const auto known = well_known.find(file); known != well_known.end())
      return *ColumnType::parse(known->second);
    if (std::ranges::count(way_, &message) > 0 || way_.size() > MessageSchema::max_depth ||
        parts_ > MessageSchema::max_type_parts)
      return ColumnType::of(Kind::json);
    way_.push_back(&message);
    ColumnType record = ColumnType::of(Kind::record);
    for (int index = 0; index < message.field_count(); ++index, ++parts_) {
      const Member& field = *message.field(index);
      record.add_member(field.name(), field.is_map()        ? ColumnType::of(Kind::json)
                                      : field.is_repeated() ? ColumnType::list_of(of_one(field))
                                                            : of_one(field));
    }
    way_.pop_back();
    return file == "google/protobuf/wrappers.proto" && record.children.size() == 1 ? record.children.front()
                                                                                   : record;
  }

 private:
  using Kind = ColumnType::Kind;

  ColumnType of_one(const Member& field) {
    switch (field.cpp_type()) {
      case Member::CPPTYPE_MESSAGE:
        return of(*field.message_type());
      case Member::CPPTYPE_BOOL:
        return ColumnType::of(Kind::boolean);
      case Member::CPPTYPE_DOUBLE:
      case Member::CPPTYPE_FLOAT:
        return ColumnType::of(Kind::real);
      case Member::CPPTYPE_UINT64:
        return ColumnType::of(Kind::ubigint);
      case Member::CPPTYPE_ENUM:
      case Member::CPPTYPE_STRING:
        return ColumnType::of(Kind::varchar);
      default:
        return ColumnType::of(Kind::bigint);
    }
  }

  std::vector<const Message*> way_;
  std::size_t parts_ = 0;
};

}  // namespace

ColumnType type_of_message(const google::protobuf::Descriptor& message) {
  return MessageTyper().of(message);
}

}  // namespace tidegate::protobuf
