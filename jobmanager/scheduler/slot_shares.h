#pragma once

#include <vector>

namespace millrace {

struct SlotWish {
  int most = 1;           // More would be of no use.
  bool is_fixed = false;  // The user chose its parallelism.
};

// The slots of each job, for wishes in the order of submission. Each job gets one while there are any; then jobs with
// a fixed parallelism are filled evenly; the others share what remains.
inline std::vector<int> ShareSlots(int slots, const std::vector<SlotWish>& wishes) {
  std::vector<int> shares(wishes.size(), 0);
  const auto deal_round = [&](auto takes_part) {
    const int before = slots;
    for (size_t job = 0; job < wishes.size() && slots > 0; ++job) {
      if (!takes_part(wishes[job]) || shares[job] == wishes[job].most) continue;
      ++shares[job];
      --slots;
    }
    return slots < before;
  };
  const auto anyone = [](const SlotWish&) { return true; };
  deal_round(anyone);
  while (deal_round([](const SlotWish& wish) { return wish.is_fixed; })) {
  }
  while (deal_round(anyone)) {
  }
  return shares;
}

}  // namespace millrace
