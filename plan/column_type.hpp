#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tidegate {

/// The type of a column of a flat output, or of a field of a source.
struct ColumnType {
  enum class Kind : std::uint8_t {
    unknown,  ///< Nothing but null has been seen.
    boolean,
    bigint,
    ubigint,
    real,
    decimal,
    varchar,
    json,  ///< Any value, as the text of its JSON.
    date,
    timestamp,
    list,
    record,
  };
  static constexpr int max_precision = 38;

  static ColumnType of(Kind kind) { return {.kind = kind}; }
  /// Text if it has more digits than `max_precision`.
  static ColumnType decimal(int precision, int scale);
  /// Without a zone it is a local time.
  static ColumnType timestamp(std::string zone, bool has_nanos = false);
  static ColumnType list_of(ColumnType element);
  /// Reads a name as `types` has it, such as `double`, `decimal(12,2)` or `varchar[]`.
  static std::optional<ColumnType> parse(std::string_view text);

  /// The inverse of `parse`, but for a record, which has no name of its own.
  std::string spelling() const;
  bool is_known() const { return kind != Kind::unknown; }
  bool is_number() const { return kind >= Kind::bigint && kind <= Kind::decimal; }

  /// Becomes a type that holds the other's values too.
  void widen(const ColumnType& other);
  /// Gives a type to every part that has none, so that a file can have it.
  ColumnType settled() const;

  /// A record's own member, or null. Unlike `field`, it takes dots and brackets as a part of the name.
  const ColumnType* find_member(std::string_view member_name) const;
  ColumnType* find_member(std::string_view member_name);
  /// The type of a record's field, such as `address.city` or `items[].sku`. Unknown if there is none.
  ColumnType field(std::string_view path) const;
  /// Gives such a field a type, and makes the records that lead to it. A dot or `[]` is a part of a name
  /// where this record or `seen`, the type of some real records, has a member of that name.
  void declare(std::string_view path, const ColumnType& type, const ColumnType& seen);
  /// The path and the type of each field that is no record.
  std::vector<std::pair<std::string, ColumnType>> fields() const;
  /// A record as JSON: an object of its members, an array of a list's element, and the spelling of any other
  /// type. Paths would not do, since a member's name can have dots and brackets.
  std::string tree_json() const;
  /// Gives this record the types in such JSON. It passes over what is no type.
  void declare_all(std::string_view json);
  /// Adds the members that the other record has a type for and this one lacks, at any depth. Returns whether
  /// there were any.
  bool add_new_members(const ColumnType& other);
  /// Adds a member to a record, or widens the one that has this name.
  void add_member(std::string member_name, ColumnType type);

  Kind kind = Kind::unknown;
  int precision = 0;
  int scale = 0;
  bool has_nanos = false;       ///< Otherwise a timestamp has microseconds.
  bool exceeds_double = false;  ///< An integer was seen that no double holds.
  bool is_narrow = false;       ///< In an Iceberg table: a `bigint` or a `double` has only 32 bits.
  bool is_required = false;     ///< In an Iceberg table: it takes no null.
  int field_id = 0;             ///< In an Iceberg table.
  std::string zone;
  std::string name;                  ///< As a member of a record.
  std::vector<ColumnType> children;  ///< A list's element, or a record's members.
};

/// What `parse` reads, for messages.
inline constexpr std::string_view column_type_names =
    "boolean, bigint, ubigint, double, decimal(12,2), varchar, json, date, timestamptz, timestamp, or a list "
    "such as varchar[]";

}  // namespace tidegate
