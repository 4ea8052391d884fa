#pragma once

#include <cstddef>
#include <functional>

namespace transom {

// How many threads are worth starting for work on files: one for each usable CPU, up to a few.
size_t UsefulThreads();

// Calls `work` once for each index below `count`, on up to `threads` threads, of which the caller's
// is number 0. A thread takes a run of neighbours at a time, and a short list starts none. If a
// thread cannot be started, the others do its share.
void InParallel(size_t count, size_t threads,
                const std::function<void(size_t index, size_t thread)>& work);

}  // namespace transom
