#include <gtest/gtest.h>

#include "jobmanager/job/restart_backoff.h"
#include "jobmanager/job/result_feed.h"
#include "jobmanager/scheduler/slot_shares.h"
#include "taskmanager/exchange/input_progress.h"
#include "taskmanager/exchange/mailbox.h"

namespace millrace {
namespace {

TEST(SlotSharesTest, EveryJobGetsOneThenFixedOnesFillUp) {
  EXPECT_EQ(ShareSlots(8, {{256, false}, {256, false}, {1, false}}), (std::vector{4, 3, 1}));
  EXPECT_EQ(ShareSlots(5, {{256, false}, {4, true}}), (std::vector{1, 4}));
  EXPECT_EQ(ShareSlots(2, {{2, true}, {1, false}, {1, false}}), (std::vector{1, 1, 0}));
}

TEST(RestartBackoffTest, GrowsGivesUpAndForgets) {
  RestartBackoff backoff(
      {.first_delay_ms = 10, .multiplier = 3, .longest_delay_ms = 50, .most_failures = 3, .reset_after_ms = 1000});
  std::vector<std::optional<int64_t>> delays;
  for (const int64_t now : {0, 100, 200, 300, 5000}) delays.push_back(backoff.OnFailure(now));
  EXPECT_EQ(delays, (std::vector<std::optional<int64_t>>{10, 30, 50, std::nullopt, 10}));
}

proto::ResultBatch Rows(int64_t after_checkpoint, const std::string& content) {
  proto::ResultBatch batch;
  batch.set_after_checkpoint(after_checkpoint);
  batch.set_batch(content);
  return batch;
}

TEST(ResultFeedTest, HeldRowsComeOutOnlyOnceCommitted) {
  ResultFeed feed(true);
  feed.Add(Rows(0, "covered"));
  feed.Add(Rows(1, "replayed"));
  EXPECT_EQ(feed.Fetch(0).batches_size(), 0);
  feed.Commit(1);
  EXPECT_TRUE(feed.Rewind());
  feed.Commit(2);
  const proto::FetchReply reply = feed.Fetch(0);
  EXPECT_EQ(std::vector(reply.batches().begin(), reply.batches().end()), std::vector<std::string>{"covered"});
}

TEST(ResultFeedTest, RowsThatWereLetThroughForbidARewindUntilCommitted) {
  ResultFeed feed(false);
  feed.Add(Rows(3, "shown"));
  feed.Commit(3);
  EXPECT_FALSE(feed.Rewind());
  feed.Commit(4);
  EXPECT_TRUE(feed.Rewind());
}

TEST(InputProgressTest, IdleChannelsDoNotHoldTheWatermarkBack) {
  InputProgress progress;
  progress.AddChannel(0);
  progress.AddChannel(1);
  progress.Observe(0, {Message::Kind::kWatermark, 50});
  EXPECT_EQ(progress.watermark(), kNoWatermark);
  progress.Observe(1, {Message::Kind::kIdle});
  EXPECT_EQ(progress.watermark(), 50);
  progress.Observe(0, {Message::Kind::kEnd});
  EXPECT_TRUE(progress.idle() && progress.ended(0) && !progress.ended());
  EXPECT_EQ(progress.watermark(), kNoWatermark);
}

TEST(InputProgressTest, ASourceWithoutSplitsNeitherHoldsTheWatermarkNorEndsIt) {
  InputProgress progress;
  progress.AddChannel(0);
  progress.AddChannel(0, true);
  progress.Observe(0, {Message::Kind::kWatermark, 50});
  EXPECT_EQ(progress.watermark(), 50);
  progress.Observe(0, {Message::Kind::kEnd});
  EXPECT_FALSE(progress.idle());
  EXPECT_EQ(progress.watermark(), kNoWatermark);
  progress.Observe(1, {Message::Kind::kEnd});
  EXPECT_EQ(progress.watermark(), kEndOfTime);
}

TEST(MailboxTest, AChannelGivesNothingBetweenItsBarrierAndTheAlignment) {
  Mailbox mailbox;
  for (int channel = 0; channel < 2; ++channel) mailbox.AddInput([](int /*credits*/) {});
  mailbox.Deliver(0, {Message::Kind::kBarrier, 1});
  mailbox.Deliver(0, {Message::Kind::kWatermark, 2});
  mailbox.Deliver(1, {Message::Kind::kWatermark, 3});
  std::vector<int64_t> values;
  while (const auto delivery = mailbox.Poll()) values.push_back(delivery->message.value);
  EXPECT_EQ(values, (std::vector<int64_t>{1, 3}));
  mailbox.Unblock();
  EXPECT_EQ(mailbox.Poll()->message.value, 2);
}

}  // namespace
}  // namespace millrace
