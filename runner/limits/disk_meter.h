#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "common/unique_fd.h"
#include "runner/limits/space_walk.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// Watches what a sandbox writes. A walk of its folders is the measure; the file system's free
// space, which others change too, says between walks when one is needed.
class DiskMeter {
 public:
  DiskMeter(std::vector<UniqueFd> folders, const ResourceLimits& limits);

  // Does a short step of work, or with `settle` all that it takes to be sure.
  std::optional<LimitHit::Kind> Look(bool settle);

  // Takes things as they are now, so that only further growth is a hit. Without this, no command
  // could run to remove the excess.
  void ForgiveHit();
  void ForgiveHostUse();

  // No command has been running, so what the file system has lost since the last look is not ours.
  void SkipIdleTime();

  // How much may be written before the next Look matters. Zero in the middle of a walk.
  uint64_t headroom() const { return walk_ ? 0 : headroom_; }
  bool is_urgent() const { return walk_ && headroom_ == 0; }

  // The most that one file of a new command may hold.
  uint64_t FileSizeLimit() const { return ceiling_ > limit_ ? kAllowance : limit_; }

  // What may still be written, as of a new walk if those are quick, or else the last.
  uint64_t Room();

 private:
  // What may still be written once a limit has been passed.
  static constexpr uint64_t kAllowance = uint64_t{1} << 20;

  uint64_t FreeBytes() const;
  uint64_t Estimate(uint64_t free) const;
  bool Walk(bool to_the_end);
  void RecordWalk();

  std::vector<UniqueFd> folders_;
  uint64_t limit_;
  int64_t copied_until_ns_;
  uint64_t ceiling_;
  uint64_t floor_;
  uint64_t floor_in_force_;
  uint64_t headroom_;
  bool shared_memory_was_full_ = false;

  uint64_t measured_ = 0;  // Less /dev/shm.
  uint64_t free_when_measured_;
  uint64_t free_at_last_look_ = free_when_measured_;
  uint64_t drift_ = 0;  // How far the free space has moved, either way, since the last walk.
  std::optional<SpaceWalk> walk_;
  uint64_t free_at_walk_start_ = 0;
  absl::Duration cost_so_far_;
  bool walk_is_quick_ = true;
  absl::Time next_walk_;
};

}  // namespace transom::runner
