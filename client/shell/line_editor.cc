#include "client/shell/line_editor.h"

#include <histedit.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <filesystem>
#include <utility>

#include "client/commands/console.h"
#include "client/output/live_area.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/terminal_text.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

constexpr int kRememberedEntries = 1000;
constexpr wchar_t kControlC = 3;
// A key handler cannot call libedit's commands, so it pushes keys that are bound to them. No terminal sends these.
constexpr char kFinishKey[] = "\033[999~";
constexpr char kOlderEntryKey[] = "\033[998~";
constexpr char kNewerEntryKey[] = "\033[997~";

using HistoryPtr = std::unique_ptr<History, decltype(&history_end)>;

HistoryPtr LoadHistory(const std::string& file) {
  HistoryPtr entries(history_init(), history_end);
  HistEvent event;
  history(entries.get(), &event, H_SETSIZE, kRememberedEntries);
  history(entries.get(), &event, H_SETUNIQUE, 1);
  history(entries.get(), &event, H_LOAD, file.c_str());
  return entries;
}

std::string Narrow(std::wstring_view wide) {
  std::string text;
  for (const wchar_t character : wide) AppendCharacter(character, text);
  return text;
}

std::string CommonStart(const std::vector<std::string>& choices) {
  std::string common = choices.front();
  for (const std::string& choice : choices) {
    size_t same = std::ranges::mismatch(common, choice).in1 - common.begin();
    while (IsContinuationByte(common[same])) --same;
    common.resize(same);
  }
  return common;
}

std::string InColumns(const std::vector<std::string>& choices) {
  constexpr size_t kMostLines = 12;
  size_t width = 0;
  for (const std::string& choice : choices) width = std::max(width, DisplayWidth(ForTerminal(choice)) + 2);
  const size_t columns = std::max<size_t>(SizeOfTerminal().columns / width, 1);
  const size_t shown = std::min(choices.size(), columns * kMostLines);
  std::string text;
  for (size_t index = 0; index < shown; ++index) {
    const std::string choice = ForTerminal(choices[index]);
    const bool ends_line = (index + 1) % columns == 0 || index + 1 == shown;
    text += choice + (ends_line ? "\n" : std::string(width - DisplayWidth(choice), ' '));
  }
  return shown < choices.size() ? fmt::format("{}and {} more\n", text, choices.size() - shown) : text;
}

}  // namespace

class LineEditor::Impl {
 public:
  explicit Impl(Options options) : options_(std::move(options)) {
    // Statements are UTF-8 in any locale. This sets the calling thread's alone.
    static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    uselocale(kUtf8);
    history_ = LoadHistory(options_.history_file);
    editor_ = el_init("millrace", stdin, stderr, stderr);
    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_EDITOR, "emacs");
    el_set(editor_, EL_HIST, history, history_.get());
    el_set(
        editor_, EL_PROMPT, +[](EditLine* editor) { return Of(editor).options_.prompt.c_str(); });
    el_wset(
        editor_, EL_GETCFN, +[](EditLine* editor, wchar_t* key) { return Of(editor).ReadKey(*key); });
    Bind<&Impl::OnEnter>(L"enter", {"\r", "\n"});
    Bind<&Impl::BreakLine>(L"break-line", {"\033\r", "\033\n"});
    Bind<&Impl::Discard>(L"discard", {"^C"});
    Bind<&Impl::Complete>(L"complete", {"\t"});
    Bind<&Impl::Paste>(L"paste", {"\033[200~"});
    Bind<&Impl::GoUp>(L"up", {"\033[A", "\033OA", "^P"});
    Bind<&Impl::GoDown>(L"down", {"\033[B", "\033OB", "^N"});
    for (const auto& [key, command] : {std::pair{kFinishKey, "ed-newline"},
                                       {kOlderEntryKey, "ed-prev-history"},
                                       {kNewerEntryKey, "ed-next-history"},
                                       {"^R", "em-inc-search-prev"},
                                       {"^W", "ed-delete-prev-word"},
                                       {"\033[3~", "ed-delete-next-char"},
                                       {"\033[1;5C", "em-next-word"},
                                       {"\033[1;5D", "ed-prev-word"}}) {
      el_set(editor_, EL_BIND, key, command, nullptr);
    }
  }

  ~Impl() { el_end(editor_); }

  std::optional<std::string> Read() {
    discarded_ = false;
    entries_back_ = 0;
    raw_mode_.reset();
    el_resize(editor_);
    size_ = SizeOfTerminal();
    MarkPastes(true);
    int count = 0;
    const wchar_t* entry = el_wgets(editor_, &count);
    MarkPastes(false);
    if (entry == nullptr || (StopSignal() != 0 && StopSignal() != SIGINT)) return std::nullopt;
    return discarded_ ? "" : std::string(Trim(Narrow({entry, static_cast<size_t>(count)})));
  }

  void Remember(const std::string& entry, bool for_good) {
    HistEvent event;
    history(history_.get(), &event, H_ENTER, entry.c_str());
    if (!for_good || options_.history_file.empty()) return;
    // The file is read again, since another shell may have added to it. libedit makes it private.
    std::error_code unwritable;
    std::filesystem::create_directories(std::filesystem::path(options_.history_file).parent_path(), unwritable);
    const HistoryPtr stored = LoadHistory(options_.history_file);
    history(stored.get(), &event, H_ENTER, entry.c_str());
    history(stored.get(), &event, H_SAVE, options_.history_file.c_str());
  }

 private:
  using Outcome = unsigned char;

  static Impl& Of(EditLine* editor) {
    Impl* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *self;
  }

  // The terminal then brackets pasted text, whose tabs and line breaks are no keys.
  static void MarkPastes(bool on) {
    if (HasLiveArea()) std::fputs(on ? "\033[?2004h" : "\033[?2004l", stderr);
  }

  template <Outcome (Impl::*kHandler)()>
  void Bind(const wchar_t* name, std::initializer_list<const char*> keys) {
    el_wset(
        editor_, EL_ADDFN, name, L"", +[](EditLine* editor, wint_t /*key*/) { return (Of(editor).*kHandler)(); });
    for (const char* key : keys) el_set(editor_, EL_BIND, key, Narrow(name).c_str(), nullptr);
  }

  // After a resize, or after the shell was suspended, which has left the terminal in another mode.
  void FollowTerminal() {
    termios mode{};
    tcgetattr(STDIN_FILENO, &mode);
    if (!raw_mode_) raw_mode_ = mode;
    if (mode.c_lflag != raw_mode_->c_lflag) {
      tcsetattr(STDIN_FILENO, TCSADRAIN, &*raw_mode_);
      MarkPastes(true);
      el_set(editor_, EL_REFRESH);
    }
    if (std::exchange(size_, SizeOfTerminal()) == size_) return;
    el_resize(editor_);
    RedrawBelow("");
  }

  // Gives 1, or 0 at the end of the input.
  int ReadKey(wchar_t& key) {
    constexpr int kCheckMs = 200;
    for (std::mbstate_t state{}; StopSignal() == 0;) {
      FollowTerminal();
      pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
      if (poll(&input, 1, kCheckMs) <= 0) continue;
      char byte = 0;
      if (read(STDIN_FILENO, &byte, 1) != 1) return 0;
      const size_t used = std::mbrtowc(&key, &byte, 1, &state);
      if (used == static_cast<size_t>(-2)) continue;
      if (used == static_cast<size_t>(-1)) key = L'\uFFFD';
      return 1;
    }
    if (StopSignal() != SIGINT) return 0;
    ClearStopSignal();
    key = kControlC;
    return 1;
  }

  std::wstring_view text() const { return {el_wline(editor_)->buffer, el_wline(editor_)->lastchar}; }
  size_t cursor() const { return el_wline(editor_)->cursor - el_wline(editor_)->buffer; }

  Outcome Press(const char* key) {
    el_push(editor_, key);
    return CC_NORM;
  }

  void RedrawBelow(const std::string& shown) {
    const auto lines_below = std::ranges::count(text().substr(cursor()), L'\n');
    std::fputs((std::string(lines_below + 1, '\n') + shown).c_str(), stderr);
    el_set(editor_, EL_REFRESH);
  }

  Outcome OnEnter() { return options_.is_complete(Narrow(text())) ? Press(kFinishKey) : BreakLine(); }

  Outcome BreakLine() {
    el_winsertstr(editor_, L"\n");
    return CC_REFRESH;
  }

  Outcome Discard() {
    discarded_ = true;
    return Press(kFinishKey);
  }

  Outcome Paste() {
    constexpr std::wstring_view kEnd = L"\033[201~";
    std::wstring pasted;
    wchar_t previous = 0;
    for (wchar_t key = 0; !pasted.ends_with(kEnd); previous = key) {
      if (el_wgetc(editor_, &key) != 1 || key == kControlC) return Discard();
      if (key != 0 && (key != L'\n' || previous != L'\r')) pasted += key == L'\r' ? L'\n' : key;
    }
    pasted.resize(pasted.size() - kEnd.size());
    el_winsertstr(editor_, pasted.c_str());
    return CC_REFRESH;
  }

  size_t StartOfLine(size_t position) const { return text().substr(0, position).rfind(L'\n') + 1; }
  size_t EndOfLine(size_t position) const { return std::min(text().find(L'\n', position), text().size()); }

  Outcome GoToLineAt(size_t position) {
    const size_t column = cursor() - StartOfLine(cursor());
    const size_t target = std::min(StartOfLine(position) + column, EndOfLine(position));
    el_cursor(editor_, static_cast<int>(target) - static_cast<int>(cursor()));
    return CC_CURSOR;
  }

  Outcome GoUp() {
    if (StartOfLine(cursor()) > 0) return GoToLineAt(StartOfLine(cursor()) - 1);
    HistEvent size;
    history(history_.get(), &size, H_GETSIZE);
    if (entries_back_ == size.num) return CC_ERROR;
    ++entries_back_;
    return Press(kOlderEntryKey);
  }

  Outcome GoDown() {
    if (EndOfLine(cursor()) < text().size()) return GoToLineAt(EndOfLine(cursor()) + 1);
    // Beyond the newest entry libedit would drop what is typed.
    if (entries_back_ == 0) return CC_ERROR;
    --entries_back_;
    return Press(kNewerEntryKey);
  }

  Outcome Complete() {
    const std::string before = Narrow(text().substr(0, cursor()));
    if (Trim(before.substr(before.rfind('\n') + 1)).empty()) {
      el_winsertstr(editor_, L"  ");
      return CC_REFRESH;
    }
    const Completions found = options_.complete(Narrow(text()), before.size());
    if (found.choices.empty()) return CC_REFRESH_BEEP;
    const std::string common = CommonStart(found.choices);
    if (found.choices.size() > 1 && common.size() <= found.typed_bytes) {
      RedrawBelow(InColumns(found.choices));
      return CC_NORM;
    }
    el_deletestr(editor_, static_cast<int>(CountCharacters(before.substr(before.size() - found.typed_bytes))));
    el_insertstr(editor_, common.c_str());
    return CC_REFRESH;
  }

  const Options options_;
  HistoryPtr history_{nullptr, history_end};
  EditLine* editor_ = nullptr;
  bool discarded_ = false;
  int entries_back_ = 0;
  TerminalSize size_;
  std::optional<termios> raw_mode_;
};

LineEditor::LineEditor(Options options) : impl_(std::make_unique<Impl>(std::move(options))) {}
LineEditor::~LineEditor() = default;
std::optional<std::string> LineEditor::Read() { return impl_->Read(); }
void LineEditor::Remember(const std::string& entry, bool for_good) { impl_->Remember(entry, for_good); }

}  // namespace millrace
