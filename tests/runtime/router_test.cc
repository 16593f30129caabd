#include "taskmanager/exchange/router.h"

#include <gtest/gtest.h>

#include "common/rows/keys.h"

namespace millrace {
namespace {

class RouterTest : public ::testing::TestWithParam<int> {
 protected:
  void Connect(int credits) {
    received_.resize(GetParam());
    for (std::vector<Message>& messages : received_) {
      const size_t output = mailbox_.AddOutput();
      mailbox_.AddCredits(output, credits);
      router_.AddTarget(output, [this, output, &messages](Message message) {
        if (message.kind == Message::Kind::kBatch) mailbox_.AddCredits(output, 1);
        messages.push_back(std::move(message));
      });
    }
  }

  // Of the next numbers.
  void SendBatches(int count) {
    for (int batch = 0; batch < count; ++batch) {
      ColumnBuilder numbers(Type::BigInt());
      for (int row = 0; row < 100; ++row) numbers.Append(sent_++);
      router_.Send({.rows = 100, .columns = {numbers.Finish()}});
    }
  }

  void ExpectEveryRowInOrderAtItsTarget() {
    int64_t arrived = 0;
    std::vector<uint64_t> hashes;
    for (int target = 0; target < GetParam(); ++target) {
      int64_t last = -1;
      for (const Message& message : received_[target]) {
        HashRows(message.batch.columns, message.batch.rows, hashes);
        for (size_t row = 0; row < message.batch.rows; ++row, ++arrived) {
          const int64_t number = message.batch.columns[0]->values<int64_t>()[row];
          ASSERT_GT(number, std::exchange(last, number));
          ASSERT_EQ(SubtaskOf(KeyGroupOf(hashes[row]), GetParam()), target);
        }
      }
    }
    EXPECT_EQ(arrived, sent_);
  }

  Mailbox mailbox_;
  Router router_{mailbox_, std::vector{0}};
  std::vector<std::vector<Message>> received_;
  int64_t sent_ = 0;
};

TEST_P(RouterTest, PiecesForAQuickConsumerArriveTogetherAndAheadOfABarrier) {
  Connect(8);
  SendBatches(10);
  router_.Broadcast(Message::Kind::kBarrier, 1);
  for (const std::vector<Message>& messages : received_) {
    ASSERT_EQ(messages.size(), 3);
    EXPECT_EQ(messages.back().kind, Message::Kind::kBarrier);
  }
  ExpectEveryRowInOrderAtItsTarget();
}

TEST_P(RouterTest, HeldRowsLeaveWhenTheirTimeIsUp) {
  Connect(8);
  SendBatches(3);
  EXPECT_EQ(router_.Tick(WallMillis() + 1000), kEndOfTime);
  ExpectEveryRowInOrderAtItsTarget();
}

TEST_P(RouterTest, NothingIsHeldForASlowConsumer) {
  Connect(0);
  SendBatches(5);
  ExpectEveryRowInOrderAtItsTarget();
}

INSTANTIATE_TEST_SUITE_P(Targets, RouterTest, ::testing::Values(2, 3));

}  // namespace
}  // namespace millrace
