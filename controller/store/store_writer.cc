#include "controller/store/store_writer.h"

#include <span>
#include <utility>

namespace transom {

absl::Status StoreWriter::Write(Store::Work write) {
  if (!holds_) return write();
  if (!is_grouping_) held_.emplace_back();
  held_.back().push_back(std::move(write));
  return absl::OkStatus();
}

absl::Status StoreWriter::Together(const Store::Work& work, Durability durability) {
  if (!holds_) {
    return durability == Durability::kKill ? store_->Transact(work) : store_->TransactDurably(work);
  }
  if (is_grouping_) return work();
  held_.emplace_back();
  is_grouping_ = true;
  absl::Status gathered = work();
  is_grouping_ = false;
  if (!gathered.ok()) held_.pop_back();
  return gathered;
}

absl::Status StoreWriter::Gather(const Store::Work& work) {
  if (holds_) return work();
  holds_ = has_written_ = true;
  absl::Status status = work();
  holds_ = false;
  status.Update(Flush());
  return status;
}

absl::Status StoreWriter::Flush() {
  const std::vector<Group> groups = std::exchange(held_, {});
  if (groups.empty() || !first_failure_.ok()) return first_failure_;
  const auto commit = [this](std::span<const Group> some) {
    absl::Status written = store_->Transact([some]() -> absl::Status {
      for (const Group& group : some) {
        for (const Store::Work& write : group) RETURN_IF_ERROR(write());
      }
      return absl::OkStatus();
    });
    has_written_ |= written.ok();
    return written;
  };
  if (commit(groups).ok()) return absl::OkStatus();
  for (const Group& group : groups) {
    absl::Status written = commit({&group, 1});
    if (!has_written_) first_failure_ = written;
    RETURN_IF_ERROR(written);
  }
  return absl::OkStatus();
}

}  // namespace transom
