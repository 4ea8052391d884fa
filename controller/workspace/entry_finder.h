#pragma once

#include <optional>
#include <string_view>

#include <sys/stat.h>
#include "absl/container/flat_hash_map.h"
#include "transom/store/store.pb.h"

namespace transom {

// Finds the entries of an index by path. Two listings of one tree are in the same order, so the
// entry after the last one found is tried first, and a table is built only when that fails.
class EntryFinder {
 public:
  // `index` outlives this, and its paths do not change.
  explicit EntryFinder(const store::SnapshotIndex* index) : entries_(&index->entries()) {}

  std::optional<int> PlaceOf(const std::string& path) {
    // Git's index has the same order too, less the folders.
    for (int i = next_; i < entries_->size(); ++i) {
      if (entries_->Get(i).path() == path) return (next_ = i + 1) - 1;
      if (!S_ISDIR(entries_->Get(i).mode()) || i - next_ == kMostSkippedFolders) break;
    }
    if (places_.empty()) {
      places_.reserve(entries_->size());
      for (int i = 0; i < entries_->size(); ++i) places_.emplace(entries_->Get(i).path(), i);
    }
    const auto found = places_.find(path);
    if (found == places_.end()) return std::nullopt;
    next_ = found->second + 1;
    return found->second;
  }

  const store::SnapshotIndex::Entry* Find(const std::string& path) {
    const std::optional<int> place = PlaceOf(path);
    return place ? &entries_->Get(*place) : nullptr;
  }

 private:
  static constexpr int kMostSkippedFolders = 8;

  const google::protobuf::RepeatedPtrField<store::SnapshotIndex::Entry>* entries_;
  absl::flat_hash_map<std::string_view, int> places_;
  int next_ = 0;
};

}  // namespace transom
