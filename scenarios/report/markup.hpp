#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/time.hpp"

// HTML and SVG for the report. Any text from a user must go through `escape` or `clipped`.
namespace tidegate::report {

/// Makes `text` valid UTF-8 that cannot be taken for markup, in an element or in a quoted attribute.
std::string escape(std::string_view text);
/// Like `escape`, but cuts the text to `most` characters, at least 3. The ellipsis stands in the middle,
/// since names often differ only at their ends.
std::string clipped(std::string_view text, std::size_t most);

/// A duration to about three digits: `240ms`, `1.25s`, `1h22m`.
std::string brief(Duration span);
/// Never `0%` or `100%` unless it is exactly that.
std::string percent(std::size_t part, std::size_t whole);

/// An SVG text of the CSS class `style`. `markup` has been escaped.
std::string text_at(double x, double y, std::string_view style, std::string_view markup);
std::string line(double x1, double y1, double x2, double y2, std::string_view style);
/// An SVG rectangle. `tip` is its tooltip, and has been escaped.
std::string box(double x, double y, double width, double height, std::string_view style,
                std::string_view tip = {});
std::string svg(double width, double height, std::string_view description, std::string_view content);

}  // namespace tidegate::report
