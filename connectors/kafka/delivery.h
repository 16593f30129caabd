#pragma once

#include <memory>

#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/record.h"

namespace millrace::kafka {

// How a sink's records reach the brokers. Its calls are those of sdk::Sink, and it connects on first use.
class Delivery {
 public:
  virtual ~Delivery() = default;
  virtual void Add(const Record& record) = 0;
  // After each batch, and when there is no input.
  virtual void Poll() = 0;
  virtual std::string Stage() = 0;
  virtual void Publish(const std::string& /*staged*/) {}
};

// Sends at once, and lets a checkpoint pass only when all is acknowledged.
std::unique_ptr<Delivery> AtLeastOnce(const KafkaTable& table);
// See transactions.h.
std::unique_ptr<Delivery> ExactlyOnce(const KafkaTable& table);
// Fences the writers that have staged these, and publishes what they have not.
void RecoverStaged(const KafkaTable& table, const std::vector<std::string>& staged);

}  // namespace millrace::kafka
