#include "runner/process/inherited_state.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace transom::runner {
namespace {

constexpr int kIoPriorityOfProcess = 1;
// An idle sandbox must not keep what one large call needed.
constexpr int64_t kMostGrowthKibibytes = 4096;

std::vector<int64_t> InheritedSettings() {
  std::vector<int64_t> settings = {getpriority(PRIO_PROCESS, 0), sched_getscheduler(0),
                                   syscall(SYS_ioprio_get, kIoPriorityOfProcess, 0)};
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    settings.push_back(static_cast<int64_t>(limit.rlim_cur));
    settings.push_back(static_cast<int64_t>(limit.rlim_max));
  }
  return settings;
}

int64_t PeakKibibytes() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_maxrss;
}

}  // namespace

InheritedState::InheritedState()
    : settings_(InheritedSettings()), peak_kibibytes_(PeakKibibytes()) {
  sched_getaffinity(0, sizeof affinity_, &affinity_);
}

bool InheritedState::Restore() const {
  return sched_setaffinity(0, sizeof affinity_, &affinity_) == 0 &&
         InheritedSettings() == settings_ &&
         PeakKibibytes() - peak_kibibytes_ <= kMostGrowthKibibytes;
}

}  // namespace transom::runner
