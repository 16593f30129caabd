// A scalar function and a table function.
#include <millrace/plugin.h>

namespace sdk = millrace::sdk;

// SELECT mask('4111111111111111', 4) gives ************1111.
std::string Mask(std::string_view text, int shown) {
  std::string masked(text);
  int digits = 0;
  for (auto letter = masked.rbegin(); letter != masked.rend(); ++letter) {
    if (*letter >= '0' && *letter <= '9' && ++digits > shown) *letter = '*';
  }
  return masked;
}

// SELECT word FROM lines, LATERAL TABLE(words(line))
class Words : public sdk::Lookup {
 public:
  explicit Words(sdk::Table& table)
      : text_(table.BindKey<std::string_view>("1")),
        word_(table.Bind<std::string_view>("word")),
        place_(table.Bind<int>("place")) {}

  void Find(const sdk::Input& calls, sdk::Matches& out) override {
    for (size_t call = 0; call < calls.size(); ++call) {
      const std::string_view text = calls.Get(text_, call);
      int place = 0;
      for (size_t begin = 0, end = 0; (begin = text.find_first_not_of(' ', end)) != std::string_view::npos;) {
        end = text.find(' ', begin);
        out.AddRow(call).Set(word_, text.substr(begin, end - begin)).Set(place_, ++place);
      }
    }
  }

 private:
  sdk::Column<std::string_view> text_;
  sdk::Column<std::string_view> word_;
  sdk::Column<int> place_;
};

MILLRACE_PLUGIN(registry) {
  registry.AddFunction("mask", "Hides all digits but the last few.", Mask);
  registry.AddTableFunction<Words>("words", "The words of a text.", {"STRING"}, "word STRING, place INT");
}
