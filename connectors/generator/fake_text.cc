#include "connectors/generator/fake_text.h"

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "connectors/generator/words.h"

namespace millrace::generator {
namespace {

// Directives without arguments, each as a regular expression. '%F' stands for a first name and '%L' for a last one.
constexpr std::pair<std::string_view, std::string_view> kPatterns[] = {
    {"Name.firstName", "%F"},
    {"Name.lastName", "%L"},
    {"Name.name", "%F %L"},
    {"Name.fullName", "%F %L"},
    {"Name.username", R"(%F\.%L\d{0,2})"},
    {"Internet.emailAddress", R"(%F\.%L@example\.(com|org|net))"},
    {"Internet.domainName", R"([a-z]{4,8}\.example\.(com|org|net))"},
    {"Internet.url", R"(https://[a-z]{4,8}\.example\.com/[a-z]{3,8})"},
    {"Internet.uuid", "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"},
    {"Internet.ipV4Address", R"(([1-9]\d?|1\d\d|2[0-4]\d)(\.([1-9]\d?|1\d\d|2[0-4]\d)){3})"},
    {"Internet.publicIpV4Address", R"(([2-9]\d|1[1345]\d|21\d)(\.([1-9]\d?|1\d\d|2[0-4]\d)){3})"},
    {"Internet.privateIpV4Address", R"((10\.\d|192\.168)(\.([1-9]\d?|1\d\d|2[0-4]\d)){2})"},
    {"Internet.ipV6Address", "2001:0db8(:[0-9a-f]{4}){6}"},
    {"Internet.macAddress", "[0-9a-f]{2}(:[0-9a-f]{2}){5}"},
    {"Internet.userAgentAny",
     R"(Mozilla/5\.0 \((Windows NT 10\.0; Win64; x64|X11; Linux x86_64|Macintosh; Intel Mac OS X 10_15_7|Linux; Android 14)\) )"
     R"((Gecko/20100101 Firefox/1[0-3]\d\.0|AppleWebKit/537\.36 \(KHTML, like Gecko\) Chrome/1[0-3]\d\.0\.0\.0 Safari/537\.36))"},
    {"Address.city", "Lagos|Lima|Lyon|Mumbai|Nairobi|Osaka|Oslo|Perth|Porto|Seattle|Shanghai|Toronto"},
    {"Address.country", "Australia|Brazil|Canada|China|France|Germany|India|Japan|Kenya|Mexico|Norway|Spain"},
    {"Address.countryCode", "AU|BR|CA|CN|DE|ES|FR|IN|JP|KE|MX|NO"},
    {"Address.state", "Alaska|California|Florida|Georgia|Maine|Nevada|New York|Ohio|Oregon|Texas|Utah|Vermont"},
    {"Address.stateAbbr", "AK|CA|FL|GA|ME|NV|NY|OH|OR|TX|UT|VT"},
    {"Address.streetAddress", R"([1-9]\d{0,2} %L (Street|Road|Avenue))"},
    {"Address.zipCode", R"(\d{5})"},
    {"Address.latitude", R"(-?[1-8]?\d\.\d{6})"},
    {"Address.longitude", R"(-?(1[0-7]|[1-9])?\d\.\d{6})"},
    {"Commerce.productName",
     "(Small|Rustic|Sleek|Durable|Light) (Steel|Wooden|Cotton|Rubber|Paper) (Chair|Lamp|Bag|Clock|Table|Hat)"},
    {"Commerce.department", "Books|Clothing|Electronics|Garden|Grocery|Music|Sports|Toys"},
    {"Commerce.price", R"([1-9]?\d\.\d\d)"},
    {"Company.name", "%L (Inc|LLC|Group|and %L)"},
    {"Color.name", "black|blue|green|grey|orange|pink|purple|red|white|yellow"},
    {"Currency.code", "AUD|BRL|CAD|CHF|CNY|EUR|GBP|INR|JPY|USD"},
    {"Finance.creditCard", R"(4\d{3}(-\d{4}){3})"},
    {"PhoneNumber.phoneNumber", R"([2-9]\d\d-555-01\d\d)"},
    {"PhoneNumber.cellPhone", R"([2-9]\d\d-555-01\d\d)"},
    {"Lorem.word", "([bcdlmnprstv][aeiou]){2,4}"},
    {"Lorem.sentence", R"([BCDLMNPRSTV][aeiou]( ([bcdlmnprstv][aeiou]){1,4}){3,9}\.)"},
    {"Number.digit", R"(\d)"},
    {"Number.randomDigit", R"(\d)"},
    {"Number.randomDigitNotZero", "[1-9]"},
    {"Number.randomNumber", R"([1-9]\d{0,8})"},
    {"Bool.bool", "true|false"},
};
constexpr std::string_view kWithArguments[] = {"regexify",
                                               "numerify",
                                               "letterify",
                                               "bothify",
                                               "Options.option",
                                               "Number.numberBetween",
                                               "Number.randomDouble",
                                               "Number.digits",
                                               "date.past",
                                               "date.future"};

struct Directive {
  std::string name;
  std::vector<std::string> arguments;

  // Faker takes any letter case, and snake case.
  bool Is(std::string_view known) const {
    std::string plain = name;
    std::erase(plain, '_');
    return EqualsIgnoreCase(plain, known);
  }
  void Require(bool holds, std::string_view expected) const {
    if (!holds) Fail(Fault::kUser, "#{{{}}} takes {}", name, expected);
  }
  int64_t Integer(size_t index) const {
    const std::optional<int64_t> number = ParseWholeNumber(Trim(arguments[index]));
    Require(number.has_value(), fmt::format("a whole number, not '{}'", Excerpt(arguments[index])));
    return *number;
  }
};

// `rest` starts after "#{", and is moved past the closing brace.
Directive ReadDirective(std::string_view& rest) {
  const std::string_view whole = rest = Trim(rest);
  Directive directive{std::string(rest.substr(0, rest.find_first_of(" '}")))};
  rest.remove_prefix(directive.name.size());
  while (true) {
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" ,")));
    if (rest.starts_with('}')) break;
    const size_t close = rest.find('\'', 1);
    if (!rest.starts_with('\'') || close == std::string_view::npos) {
      Fail(Fault::kUser, "'#{{{}' is not of the form #{{name 'argument','argument'}}", Excerpt(whole));
    }
    directive.arguments.emplace_back(rest.substr(1, close - 1));
    rest.remove_prefix(close + 1);
  }
  rest.remove_prefix(1);
  return directive;
}

OffsetMaker OffsetOf(const Directive& directive) {
  constexpr std::pair<std::string_view, int64_t> kUnits[] = {{"MILLISECONDS", 1},
                                                             {"SECONDS", kMillisPerSecond},
                                                             {"MINUTES", kMillisPerMinute},
                                                             {"HOURS", kMillisPerHour},
                                                             {"DAYS", kMillisPerDay}};
  constexpr int64_t kFarthest = 1000 * 365 * kMillisPerDay;
  if (!directive.Is("date.past") && !directive.Is("date.future")) return {};
  const size_t count = directive.arguments.size();
  directive.Require(count == 2 || count == 3, "the most, perhaps the least, and a unit, as in '15','5','SECONDS'");
  const auto* unit = std::ranges::find_if(
      kUnits, [&](const auto& known) { return EqualsIgnoreCase(known.first, directive.arguments.back()); });
  directive.Require(unit != std::end(kUnits), "a unit from MILLISECONDS to DAYS");
  const int64_t most = directive.Integer(0);
  const int64_t least = count == 3 ? directive.Integer(1) : 0;
  directive.Require(least >= 0 && least <= most && most <= kFarthest / unit->second,
                    "the most, then the least, within a thousand years");
  return [low = least * unit->second, high = most * unit->second,
          sign = directive.Is("date.past") ? -1 : 1](Draw& draw) { return sign * draw.Between(low, high); };
}

TextMaker NumberOf(const Directive& directive) {
  if (directive.Is("Number.numberBetween")) {
    directive.Require(directive.arguments.size() == 2, "two numbers");
    const auto [low, high] = std::minmax({directive.Integer(0), directive.Integer(1)});
    return [low = low, last = high > low ? high - 1 : low](Draw& draw, std::string& out) {
      out += std::to_string(draw.Between(low, last));
    };
  }
  directive.Require(directive.arguments.size() == 3 && directive.Integer(0) >= 0 && directive.Integer(0) <= 17,
                    "the number of decimals, up to 17, and two bounds");
  return [decimals = directive.Integer(0), low = directive.Integer(1), high = directive.Integer(2)](Draw& draw,
                                                                                                    std::string& out) {
    out += fmt::format("{:.{}f}", std::lerp(static_cast<double>(low), static_cast<double>(high), draw.Fraction()),
                       decimals);
  };
}

// '#' becomes a digit and '?' a letter.
TextMaker FilledIn(const Directive& directive) {
  directive.Require(!directive.arguments.empty(), "a text");
  const bool upper = directive.arguments.size() > 1 && ParseFlag(directive.arguments[1]).value_or(false);
  return [text = directive.arguments[0], digits = !directive.Is("letterify"), letters = !directive.Is("numerify"),
          first = upper ? 'A' : 'a'](Draw& draw, std::string& out) {
    for (const char letter : text) {
      out += static_cast<char>(digits && letter == '#'
                                   ? '0' + draw.Between(0, 9)
                                   : (letters && letter == '?' ? first + draw.Between(0, 25) : letter));
    }
  };
}

std::string WithNames(std::string pattern) {
  const std::pair<std::string_view, std::vector<std::string>> lists[] = {
      {"%F", {std::begin(kFirstNames), std::end(kFirstNames)}}, {"%L", {std::begin(kLastNames), std::end(kLastNames)}}};
  for (const auto& [mark, names] : lists) {
    for (size_t at = 0; (at = pattern.find(mark)) != std::string::npos;)
      pattern.replace(at, mark.size(), '(' + Join(names, "|") + ')');
  }
  return pattern;
}

TextMaker TextOf(const Directive& directive) {
  if (directive.Is("regexify") || directive.Is("Number.digits")) {
    directive.Require(directive.arguments.size() == 1, "one argument");
    return MakeMatchingText(directive.Is("regexify") ? directive.arguments[0]
                                                     : fmt::format("\\d{{{}}}", directive.Integer(0)));
  }
  if (directive.Is("numerify") || directive.Is("letterify") || directive.Is("bothify")) return FilledIn(directive);
  if (directive.Is("Number.numberBetween") || directive.Is("Number.randomDouble")) return NumberOf(directive);
  if (directive.Is("Options.option")) {
    directive.Require(!directive.arguments.empty(), "the texts to choose from");
    return [choices = directive.arguments](Draw& draw, std::string& out) { out += draw.OneOf(choices); };
  }
  if (OffsetMaker offset = OffsetOf(directive)) {
    return [offset](Draw& draw, std::string& out) {
      char text[kMaxTemporalText];
      out.append(text, FormatTimestamp(MakeTimestamp(draw.now_millis() + offset(draw)), 3, text));
    };
  }
  std::vector<std::string> known(std::begin(kWithArguments), std::end(kWithArguments));
  for (const auto& [name, pattern] : kPatterns) {
    known.emplace_back(name);
    if (!directive.Is(name)) continue;
    directive.Require(directive.arguments.empty(), "no arguments");
    return MakeMatchingText(WithNames(std::string(pattern)));
  }
  Fail(Fault::kUser, "there is no #{{{}}}.{} There are: {}", Excerpt(directive.name), DidYouMean(directive.name, known),
       Join(known, ", "));
}

}  // namespace

TextMaker MakeFakeText(std::string_view expression) {
  std::vector<TextMaker> parts;
  while (!expression.empty()) {
    const std::string plain(expression.substr(0, expression.find("#{")));
    expression.remove_prefix(plain.size());
    if (!plain.empty()) parts.emplace_back([plain](Draw& /*draw*/, std::string& out) { out += plain; });
    if (expression.empty()) break;
    expression.remove_prefix(2);
    parts.push_back(TextOf(ReadDirective(expression)));
  }
  return [parts](Draw& draw, std::string& out) {
    for (const TextMaker& part : parts) part(draw, out);
  };
}

OffsetMaker MakeFakeOffset(std::string_view expression) {
  expression = Trim(expression);
  if (!expression.starts_with("#{")) return {};
  expression.remove_prefix(2);
  const Directive directive = ReadDirective(expression);
  return expression.empty() ? OffsetOf(directive) : OffsetMaker();
}

}  // namespace millrace::generator
