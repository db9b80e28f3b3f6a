#include "admin/console/line_editor.hpp"

#include <fmt/format.h>
#include <histedit.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstdlib>
#include <filesystem>

#include "base/failure.hpp"

namespace tidegate::console {
namespace {

std::string find_history_file() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  const bool has_state = state != nullptr && *state != '\0';
  if (!has_state && home == nullptr) return {};
  const std::string folder =
      has_state ? fmt::format("{}/tidegate", state) : fmt::format("{}/.local/state/tidegate", home);
  std::error_code unwritable;
  std::filesystem::create_directories(folder, unwritable);
  return folder + "/console-history";
}

EditLine* open_editor() {
  // In the C locale libedit drops every character beyond ASCII.
  if (std::setlocale(LC_CTYPE, "") == nullptr || MB_CUR_MAX == 1) std::setlocale(LC_CTYPE, "C.UTF-8");
  return ::el_init("tidegate", stdin, stdout, stderr);
}

const char* prompt(EditLine* /*editor*/) {
  return "tidegate> ";
}

}  // namespace

LineEditor::LineEditor(Complete complete)
    : complete_(std::move(complete)),
      history_file_(find_history_file()),
      history_(::history_init(), ::history_end),
      editor_(open_editor(), ::el_end) {
  ensure(history_ && editor_, "libedit starts");
  constexpr int lines_kept = 1000;
  HistEvent event{};
  ::history(history_.get(), &event, H_SETSIZE, lines_kept);
  ::history(history_.get(), &event, H_SETUNIQUE, 1);
  ::history(history_.get(), &event, H_LOAD, history_file_.c_str());

  EditLine* editor = editor_.get();
  ::el_set(editor, EL_CLIENTDATA, this);
  ::el_set(editor, EL_EDITOR, "emacs");
  ::el_set(editor, EL_SIGNAL, 1);
  ::el_set(editor, EL_PROMPT, prompt);
  ::el_set(editor, EL_HIST, ::history, history_.get());
  ::el_set(editor, EL_ADDFN, "complete", "Complete a word", on_tab);
  ::el_set(editor, EL_BIND, "^I", "complete", nullptr);
  ::el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  ::el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  ::el_source(editor, nullptr);
}

std::optional<std::string> LineEditor::read() {
  int count = 0;
  const char* typed = ::el_gets(editor_.get(), &count);
  if (typed == nullptr) {
    const bool interrupted = count < 0 && errno == EINTR;
    fmt::print("\n");
    return interrupted ? std::optional<std::string>("") : std::nullopt;
  }
  std::string line = typed;
  line.erase(line.find_last_not_of(" \r\n") + 1);
  if (line.empty()) return line;
  HistEvent event{};
  ::history(history_.get(), &event, H_ENTER, line.c_str());
  ::history(history_.get(), &event, H_SAVE, history_file_.c_str());
  return line;
}

unsigned char LineEditor::on_tab(EditLine* editor, int /*key*/) {
  constexpr std::size_t most_listed = 60;
  LineEditor* self = nullptr;
  ::el_get(editor, EL_CLIENTDATA, &self);
  const LineInfo* info = ::el_line(editor);
  const std::string line(info->buffer, info->cursor);
  std::vector<std::string> words = self->complete_(line);
  if (words.empty()) return CC_REFRESH_BEEP;

  std::string shared = words.front() + ' ';
  if (words.size() > 1)
    shared.erase(std::mismatch(shared.begin(), shared.end(), words.back().begin(), words.back().end()).first,
                 shared.end());
  const std::size_t begun = line.size() - (line.rfind(' ') + 1);
  if (shared.size() > begun && ::el_insertstr(editor, shared.substr(begun).c_str()) == 0) return CC_REFRESH;
  if (words.size() > most_listed) {
    words.resize(most_listed);
    words.emplace_back("...");
  }
  fmt::print("\n{}\n", fmt::join(words, "  "));
  return CC_REDISPLAY;
}

}  // namespace tidegate::console
