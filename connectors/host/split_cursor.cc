#include "connectors/host/split_cursor.h"

#include <pthread.h>

#include <csignal>

#include "common/base/clock.h"
#include "common/base/memory_guard.h"

namespace millrace {
namespace {

std::atomic<int> abandoned_threads = 0;

// The signal does nothing but end a system call with EINTR.
int InterruptSignal() {
  static const int number = [] {
    struct sigaction action {};
    action.sa_handler = [](int /*number*/) {};
    sigaction(SIGURG, &action, nullptr);
    return SIGURG;
  }();
  return number;
}

void ReadToEnd(SplitCursor& cursor, ReaderThread::Receiver& receiver) {
  constexpr int64_t kPauseMillis = 10;
  sdk::Position position = cursor.start();
  for (bool last = false; !last;) {
    const int64_t began = SteadyMillis();
    const MemoryGuard guard("reading one batch of records", kMaxWorkingBytes);
    Piece piece = cursor.Read();
    // A read that was cut short may look like the split's end.
    last = piece.last = piece.last && cursor.instance().Wait(-1, 0) == 0;
    const bool moved = piece.slots.rows > 0 || piece.reached != position;
    position = piece.reached;
    if (moved || last) {
      receiver.Add(std::move(piece));
    } else if (SteadyMillis() - began < 2) {
      cursor.instance().Wait(-1, kPauseMillis);
    }
    if (cursor.instance().Wait(-1, 0) < 0) return;
  }
}

}  // namespace

std::string EncodePosition(const sdk::Position& position) {
  return std::to_string(position.offset) + ' ' + position.cursor;
}

sdk::Position DecodePosition(const std::string& encoded) {
  if (encoded.empty()) return {};
  return {std::stoll(encoded), encoded.substr(encoded.find(' ') + 1)};
}

Piece SplitCursor::Read() {
  if (!opened_) {
    instance_.Open(split_, &start_);
    opened_ = true;
  }
  MrPosition reached{};
  int32_t ended = 0;
  instance_.Call(&MrExtension::read, writer_.Start(), &reached, &ended);
  Piece piece{.slots = writer_.Finish(),
              .reached = {reached.offset, std::string(sdk::View(reached.cursor))},
              .last = ended != 0};
  piece.bytes = writer_.text_bytes() + (piece.slots.rows + 16) * piece.slots.columns.size() * sizeof(StringRef);
  return piece;
}

void SplitCursor::Commit(const sdk::Position& position) {
  const MrPosition committed{position.offset, sdk::ToAbi(position.cursor)};
  if (opened_) instance_.Call(&MrExtension::commit, &committed);
}

ReaderThread::ReaderThread(std::shared_ptr<SplitCursor> cursor, std::shared_ptr<Receiver> receiver)
    : cursor_(std::move(cursor)) {
  std::promise<void> finished;
  finished_ = finished.get_future();
  thread_ = std::thread([cursor = cursor_, receiver = std::move(receiver), finished = std::move(finished)]() mutable {
    pthread_setname_np(pthread_self(), "split-reader");
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, InterruptSignal());
    pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
    try {
      ReadToEnd(*cursor, *receiver);
    } catch (...) {
      if (cursor->instance().Wait(-1, 0) == 0) receiver->AddFailure(CurrentError());
    }
    finished.set_value();
  });
}

ReaderThread::~ReaderThread() {
  constexpr int kInterrupts = 100;
  constexpr std::chrono::milliseconds kPatience(20);
  cursor_->instance().Cancel();
  cursor_->instance().MoveTo(nullptr);
  for (int interrupts = 0; finished_.wait_for(kPatience) != std::future_status::ready; ++interrupts) {
    if (interrupts == kInterrupts) {
      ++abandoned_threads;
      thread_.detach();
      return;
    }
    pthread_kill(thread_.native_handle(), InterruptSignal());
  }
  thread_.join();
}

int ReaderThread::abandoned() { return abandoned_threads; }

}  // namespace millrace
