// A frame between two workers. Each batch that is accepted must survive being sent on.
#include "common/base/error.h"
#include "common/columns/batch_wire.h"
#include "connectors/host/type_text.h"
#include "proto/control.pb.h"
#include "tests/formats/format_table.h"
#include "tools/fuzz/target.h"

namespace millrace::fuzz {
namespace {

std::shared_ptr<const std::string> Encoded(const Batch& batch) {
  auto bytes = std::make_shared<std::string>();
  EncodeBatch(batch, *bytes);
  return bytes;
}

void ReadFrame(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  proto::ExchangeFrame frame;
  if (!frame.ParseFromString(std::string(input))) Fail(Fault::kExternal, "not a frame");
  for (const proto::ExchangeFrame::Entry& entry : frame.entries()) {
    const auto sent_on = Encoded(DecodeBatch(std::make_shared<std::string>(entry.batch())));
    Check(Accepts([&] { DecodeBatch(sent_on); }), "a batch that was read can be sent on");
  }
}

Inputs Seeds() {
  Inputs seeds;
  formats::RandomRows random;
  const Schema nested = ParseTypeText("ROW<a ARRAY<ROW<b STRING, c ARRAY<INT>>>, m MAP<STRING, DOUBLE>>").fields();
  for (const Schema& columns : {formats::SimpleColumns(), nested, Schema{{"flag", Type::Boolean()}}}) {
    for (const size_t rows : {0, 1, 5}) {
      Batch batch = random.Make(columns, rows);
      if (columns.size() == 1) batch.changes = batch.columns[0];
      proto::ExchangeFrame frame;
      frame.add_entries()->set_batch(*Encoded(batch));
      seeds.push_back(frame.SerializeAsString());
    }
  }
  return seeds;
}

}  // namespace

Target ExchangeTarget() { return {"exchange", ReadFrame, Seeds}; }

}  // namespace millrace::fuzz
