#include "runner/export/reporter.h"

#include <algorithm>

#include "common/framing.h"

namespace transom::runner {

bool Reporter::HasRoomFor(uint64_t size) const {
  return size <= job_.max_file_bytes() && bytes_ + size <= job_.max_total_bytes();
}

absl::Status Reporter::SendEntry(const Event& event) {
  if (++entries_ > job_.max_entries()) {
    return absl::ResourceExhaustedError(Cat("more than ", job_.max_entries(), " paths changed"));
  }
  return SendFrame(link_, event);
}

absl::Status Reporter::SendContent(const TreeNode& node) const {
  Event event;
  std::string& chunk = *event.mutable_content();
  if (node.is_link()) {
    ASSIGN_OR_RETURN(chunk, node.ReadLink());
    return SendFrame(link_, event);
  }
  ASSIGN_OR_RETURN(const UniqueFd file, node.OpenFile());
  for (uint64_t left = node.size(); left > 0; left -= chunk.size()) {
    chunk.resize(std::min<uint64_t>(left, kChunkBytes));
    const ssize_t count = read(file.get(), chunk.data(), chunk.size());
    if (count <= 0) return ErrnoError(count == 0 ? EIO : errno, "cannot read a changed file");
    chunk.resize(count);
    RETURN_IF_ERROR(SendFrame(link_, event));
  }
  return absl::OkStatus();
}

absl::Status Reporter::Changed(const std::string& path, const TreeNode& node) {
  Event event;
  event.mutable_changed()->set_path(path);
  event.mutable_changed()->set_mode(node.git_mode());
  event.mutable_changed()->set_size(node.size());
  bytes_ += node.size();
  RETURN_IF_ERROR(SendEntry(event));
  return SendContent(node);
}

absl::Status Reporter::Deleted(const std::string& path) {
  Event event;
  event.mutable_changed()->set_path(path);
  return SendEntry(event);
}

absl::Status Reporter::LeftOut(const std::string& path, LeftOutPath::Reason reason) {
  Event event;
  event.mutable_left_out()->set_path(path);
  event.mutable_left_out()->set_reason(reason);
  return SendEntry(event);
}

absl::Status Reporter::Done() const {
  Event event;
  event.set_export_done(true);
  return SendFrame(link_, event);
}

}  // namespace transom::runner
