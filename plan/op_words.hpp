#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tidegate {

/// What the value of a changelog's `op` field asks for.
enum class OpWord : std::uint8_t { put, retract, erase };

/// Reads Flink's, Debezium's, DMS's and Maxwell's words for a change, in any case.
std::optional<OpWord> read_op_word(std::string_view word);

inline constexpr std::string_view op_words_text = "+I, -U, +U, -D, c, r, u, d, i, insert, update and delete";

/// The field by which Debezium marks a delete among flattened rows.
inline constexpr std::string_view deleted_field = "__deleted";

/// Whether a word that `read_op_word` takes for a `put` says that the row is new.
bool is_insert_word(std::string_view word);

}  // namespace tidegate
