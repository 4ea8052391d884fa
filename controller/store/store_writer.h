#pragma once

#include <vector>

#include "controller/store/store.h"

namespace transom {

// Makes one run's writes: at once, or after Hold, at the next Flush. A commit costs more than the
// rows in it, so work that is short holds its writes until something is about to take effect.
class StoreWriter {
 public:
  explicit StoreWriter(const Store* store) : store_(store) {}

  void Hold() { holds_ = true; }

  // `write` owns all that it uses.
  absl::Status Write(Store::Work write);

  // The Writes that `work` makes are all made, or none. Held ones are never durable.
  enum class Durability { kKill, kPowerCut };
  absl::Status Together(const Store::Work& work, Durability durability = Durability::kKill);

  // Holds the writes that `work` makes until it returns, so that they take one commit.
  absl::Status Gather(const Store::Work& work);

  // After a failure, the store has what it would have had without Hold.
  absl::Status Flush();

 private:
  using Group = std::vector<Store::Work>;

  const Store* store_;
  bool holds_ = false;
  bool is_grouping_ = false;
  bool has_written_ = false;
  absl::Status first_failure_;  // If not even the first group was written, none after it may be.
  std::vector<Group> held_;
};

}  // namespace transom
