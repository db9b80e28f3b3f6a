#pragma once

#include <memory>
#include <set>
#include <string>

#include "formats/arrow/arrow_type.hpp"
#include "formats/schemas/message_schema.hpp"
#include "messages/chunk.hpp"
#include "plan/column_type.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Gathers the types that the schemas of a source's input give to its records.
class StatedTypes {
 public:
  explicit StatedTypes(const SourcePlan& source) : is_debezium_(source.format == Format::debezium) {}

  enum class Told : std::uint8_t {
    not_all,  ///< The chunk's values may tell more.
    all,      ///< It is of a file with a schema.
    before,   ///< Likewise, but that schema was known.
  };
  Told add(const Chunk& chunk);
  /// `value` may be empty. Returns false if it knew this schema already.
  bool add_schema(const std::shared_ptr<const MessageSchema>& schema, std::string_view value);

  ColumnType record = ColumnType::of(ColumnType::Kind::record);

 private:
  void state(const ColumnType& type);

  bool is_debezium_;
  std::shared_ptr<const ArrowType> last_arrow_;
  std::set<std::pair<std::shared_ptr<const MessageSchema>, std::string>> schemas_;
};

}  // namespace tidegate
