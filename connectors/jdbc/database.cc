#include "connectors/jdbc/database.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/base/clock.h"
#include "common/base/error.h"

namespace millrace::jdbc {

// A bounded number of connections, of which those that lie idle for long are closed. Thread-safe.
class Pool {
 public:
  struct Place {
    std::unique_ptr<Connection> connection;  // Null if it is yet to be opened.
    int64_t idle_since = 0;
  };

  Pool(int64_t size, int64_t most_idle_ms) : unopened_(size), most_idle_ms_(most_idle_ms) {}
  ~Pool() {
    {
      const std::lock_guard lock(mutex_);
      is_closing_ = true;
    }
    closing_.notify_one();
    reaper_.join();
  }

  static std::shared_ptr<Pool> For(const sdk::Options& options) {
    static std::mutex mutex;
    static std::map<sdk::Options::Values, std::weak_ptr<Pool>> pools;
    const std::lock_guard lock(mutex);
    std::erase_if(pools, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Pool> pool = pools[options.values()].lock();
    if (pool) return pool;
    pool = std::make_shared<Pool>(options.Integer("connection.pool.size"), options.Integer("connection.max.idle.time"));
    pools[options.values()] = pool;
    return pool;
  }

  Place Take(const sdk::Table& table) {
    std::unique_lock lock(mutex_);
    while (!freed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return unopened_ > 0 || !idle_.empty(); })) {
      if (table.cancelled()) Fail(Fault::kExternal, "the wait for a connection was cancelled");
    }
    if (idle_.empty()) {
      --unopened_;
      return {};
    }
    Place place = std::move(idle_.back());
    idle_.pop_back();
    return place;
  }

  // With null for a connection that has failed.
  void Return(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    if (connection) {
      connection->WorkFor(nullptr);
      idle_.push_back({std::move(connection), SteadyMillis()});
    } else {
      ++unopened_;
    }
    freed_.notify_one();
  }

 private:
  void CloseIdle() {
    std::unique_lock lock(mutex_);
    const std::chrono::milliseconds period(std::clamp<int64_t>(most_idle_ms_ / 4, 10, 10'000));
    while (!closing_.wait_for(lock, period, [&] { return is_closing_; })) {
      for (; !idle_.empty() && SteadyMillis() - idle_.front().idle_since >= most_idle_ms_; idle_.pop_front())
        ++unopened_;
    }
  }

  std::mutex mutex_;
  std::condition_variable freed_;
  std::condition_variable closing_;
  std::deque<Place> idle_;
  int64_t unopened_;
  const int64_t most_idle_ms_;
  bool is_closing_ = false;
  std::thread reaper_{[this] { CloseIdle(); }};
};

Database::Database(sdk::Table& table)
    : table_(table),
      address_(databases::ParseJdbcUrl(table.options().String("url"))),
      name_(databases::TableName::Parse(table.options().String("table-name"))) {
  if (table.options().Has("username")) address_.user = table.options().String("username");
  if (table.options().Has("password")) address_.password = table.options().String("password");
  table.traits().summary = table.options().String("table-name") + " at " + address_.ToString();
}

std::unique_ptr<Connection> Database::Connect() const {
  std::unique_ptr<Connection> connection;
  databases::RetryFor(table_, table_.options().Integer("connection.max-retry-timeout"),
                      [&] { connection = ConnectOnce(); });
  return connection;
}

void Database::Borrow(const std::function<void(Connection&)>& work) {
  constexpr int64_t kTrustedIdleMs = 500;
  if (!pool_) pool_ = Pool::For(table_.options());
  auto [connection, idle_since] = pool_->Take(table_);
  try {
    if (connection) connection->WorkFor(&table_);
    if (connection && SteadyMillis() - idle_since > kTrustedIdleMs) {
      try {
        connection->Run(table_.options().String("validation.query"));
      } catch (const Error&) {
        connection.reset();
      }
    }
    if (!connection) connection = Connect();
    work(*connection);
  } catch (...) {
    connection.reset();
    pool_->Return(nullptr);
    throw;
  }
  pool_->Return(std::move(connection));
}

}  // namespace millrace::jdbc
