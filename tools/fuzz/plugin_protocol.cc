// The first byte chooses a request, and the rest is an executable plugin's reply, which `cat` sends back.
#include <algorithm>

#include "connectors/executable/protocol.h"
#include "tools/fuzz/target.h"

namespace millrace::fuzz {
namespace {

enum Request { kDescribe, kSplits, kRead, kLookup, kRequests };

// Room for all the messages that a reply of `size` bytes can hold.
struct RowSpace {
  explicit RowSpace(size_t size) : messages(16 * size), answers(8 * size), nulls(size), changes(size), text(size) {
    columns[MR_SLOT_MESSAGE] = {&field, messages.data(), nulls.data()};
    columns[MR_SLOT_ANSWERS] = {&field, answers.data(), nulls.data()};
    rows = {0, size, columns, changes.data(), text.data(), text.data() + size};
  }

  std::vector<char> messages, answers;
  std::vector<uint8_t> nulls, changes;
  std::vector<char> text;
  MrField field{};
  MrColumn columns[MR_FIRST_BOUND_SLOT]{};
  MrRows rows{};
};

void ReadReply(std::string_view input) {
  static executable::ChildProcess echo({"echo", {"cat"}}, [](int /*fd*/) { return true; });
  const size_t request = TakeChoice(input, kRequests);
  std::string line(input);
  std::ranges::replace(line, '\n', ' ');
  echo.SendLine(line);

  executable::Replies replies(echo);
  RowSpace space(line.size());
  sdk::Position position;
  sdk::Output rows(&space.rows);
  sdk::Matches matches(&space.rows);
  if (request == kDescribe) replies.ReadDeclarations();
  if (request == kSplits) replies.ReadSplits();
  if (request == kRead) replies.ReadRows(position, rows);
  if (request == kLookup) replies.ReadMatches(2, matches);
}

Inputs Seeds() {
  return {WithChoice(kDescribe, R"({"protocol":1,"connectors":[{"name":"n","description":"d","columns":"id INT",
            "options":[{"name":"rows","type":"enum","choices":["a"],"default":5,"required":true}],
            "source":{"bounded":"rows","discovery_ms":9,"max_parallelism":2,"changes":"all","guarantee":"exactly-once"},
            "lookup":{"keys":["id"],"concurrency":4}}]})"),
          WithChoice(kSplits, R"({"splits":[{"id":"0","description":"2"},{"id":"\u00e9","description":null}]})"),
          WithChoice(kRead, R"({"rows":[{"id":1,"name":"a long name"},"3,b"],"changes":["+I","-D"],"position":"5"})"),
          WithChoice(kRead, R"({"end":true})"),
          WithChoice(kRead, R"({"error":"closed","kind":"table"})"),
          WithChoice(kLookup, R"({"matches":[[{"name":"seven"}],[]]})")};
}

}  // namespace

Target PluginProtocolTarget() { return {"plugin_protocol", ReadReply, Seeds}; }

}  // namespace millrace::fuzz
