#include "jobmanager/rest/java_throwable.h"

#include <cstdint>
#include <vector>

#include "common/values/utf8.h"

namespace millrace::rest {
namespace {

// The tags of the Java Object Serialization Specification.
constexpr char kNull = 0x70;
constexpr char kClass = 0x72;
constexpr char kObject = 0x73;
constexpr char kString = 0x74;
constexpr char kEndOfBlock = 0x78;
constexpr char kSerializable = 0x02;
constexpr uint32_t kMagicAndVersion = 0xACED0005;

void AppendNumber(uint64_t number, int bytes, std::string& out) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

// Java's variant of UTF-8 has no characters of four bytes, and its length has 16 bits.
void AppendText(const std::string& text, std::string& out) {
  constexpr size_t kLongest = 60'000;
  const std::string whole = RepairUtf8(text);
  std::string bytes;
  for (size_t offset = 0; offset < whole.size() && bytes.size() < kLongest;) {
    const char32_t character = NextCharacter(whole, offset);
    AppendCharacter(character > 0xFFFF ? U'\uFFFD' : character, bytes);
  }
  AppendNumber(bytes.size(), 2, out);
  out += bytes;
}

void AppendString(const std::string& text, std::string& out) { AppendText(text, out += kString); }

// Fields that are left out keep their defaults.
void AppendClass(const char* name, int64_t version, const std::vector<std::string>& string_fields, std::string& out) {
  AppendText(name, out += kClass);
  AppendNumber(version, 8, out);
  AppendNumber(string_fields.size(), 2, out += kSerializable);
  for (const std::string& field : string_fields) {
    AppendText(field, out += 'L');
    AppendString("Ljava/lang/String;", out);
  }
  out += kEndOfBlock;
}

}  // namespace

std::string SerializedThrowable(const std::string& name, const std::string& message) {
  std::string out;
  AppendNumber(kMagicAndVersion, 4, out);
  out += kObject;
  AppendClass("org.apache.flink.util.SerializedThrowable", 7284183123441947635,
              {"fullStringifiedStackTrace", "originalErrorClassName"}, out);
  AppendClass("java.lang.Exception", -3387516993124229948, {}, out);
  AppendClass("java.lang.Throwable", -3042686055658047285, {"detailMessage"}, out);
  out += kNull;
  // The values, from the base class down.
  for (const std::string& value : {message, name + ": " + message, name}) AppendString(value, out);
  return out;
}

}  // namespace millrace::rest
