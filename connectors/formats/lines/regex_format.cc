#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/regex.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/lines/line_decoder.h"
#include "connectors/formats/records/names.h"
#include "connectors/formats/text/charset.h"
#include "connectors/formats/text/value_parser.h"

namespace millrace::formats {
namespace {

class RegexDecoder final : public LineDecoder {
 public:
  RegexDecoder(const DecoderSpec& spec, const sdk::Options& options)
      : LineDecoder(spec, options), pattern_(options.String("pattern")) {
    if (options.Has("null-literal")) null_literal_ = options.String("null-literal");
    const ValueSyntax syntax(spec, options);
    const std::vector<std::string> names = pattern_.GroupNames();
    for (const Field& column : spec.columns) {
      const int group = FindName(names, column.name);
      if (group < 0) {
        Fail(Fault::kUser, "table {}: {} has no group (?<{}>...) for the column of that name.{}", spec.table,
             bad_records().OptionName("pattern"), column.name, DidYouMean(column.name, names));
      }
      if (column.type.IsNested()) {
        Fail(Fault::kUser, "table {}: the regex format cannot fill `{}`, which is {}", spec.table, column.name,
             column.type.ToString());
      }
      const int index = FindField(spec.projection, column.name);
      if (index < 0) continue;
      groups_.push_back({static_cast<size_t>(group), ValueParser(slots().root().children()[index], syntax)});
    }
  }

 private:
  struct Group {
    size_t number;
    ValueParser parser;
  };

  void DecodeWholeMessage(std::string_view line) override {
    if (Trim(line).empty() || !bad_records().CheckUtf8(line) || !Match(line)) return;
    const size_t slot = slots().Claim();
    ValueFaults faults = bad_records().NewFaults();
    for (Group& group : groups_) {
      const std::optional<std::string_view> text = pattern_.Group(group.number);
      if (!text || text == null_literal_ || group.parser.Parse(*text, true, slot)) continue;
      if (!faults.Add(text->data(), [&] { return group.parser.Explain(*text); })) break;
    }
    if (bad_records().Settle(faults, line)) slots().Keep(slot);
  }

  bool Match(std::string_view line) {
    std::string reason;
    try {
      if (pattern_.Find(line)) return true;
      reason = fmt::format("the line does not match {}", bad_records().OptionName("pattern"));
    } catch (const Error& error) {
      reason = error.what();
    }
    bad_records().Report(line.data(), line, reason);
    return false;
  }

  Regex pattern_;
  std::optional<std::string> null_literal_;
  std::vector<Group> groups_;
};

}  // namespace

Format RegexFormat() {
  using sdk::Option;
  Format format{.name = "regex",
                .description = "Lines of a log, whose parts a pattern names.",
                .options = ValueSyntax::Options(),
                .make_decoder = MakeDecoder<RegexDecoder>};
  format.options.push_back(Option::String("pattern", "Has a group (?<name>...) for each column.").Required());
  format.options.push_back(Option::String("null-literal", "The text that stands for NULL."));
  return WithCharset(std::move(format));
}

}  // namespace millrace::formats
