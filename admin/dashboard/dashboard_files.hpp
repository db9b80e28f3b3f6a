#pragma once

#include <string_view>

// The files in dashboard/, which CMake puts into the binary.
namespace tidegate::http {

extern const std::string_view dashboard_html, dashboard_css, dashboard_js, dashboard_svg;

}  // namespace tidegate::http
