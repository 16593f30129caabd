#include "common/base/background.h"

#include <utility>

namespace millrace {

void Background::Run(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  pieces_.remove_if([](const Piece& piece) { return piece.done.load(); });
  Piece& piece = pieces_.emplace_back();
  piece.thread = std::jthread([&piece, work = std::move(work)]() mutable {
    std::exchange(work, nullptr)();
    piece.done = true;
  });
}

void Background::Join() {
  std::list<Piece> pieces;
  const std::lock_guard lock(mutex_);
  pieces.swap(pieces_);
}

}  // namespace millrace
