#include "common/patch/lines.h"
#include "common/text.h"
#include "runner/tools/escaped_bytes.h"
#include "runner/tools/messages.h"
#include "runner/tools/replace.h"
#include "runner/tools/similar.h"
#include "runner/tools/tools.h"
#include "runner/tools/transaction.h"

namespace transom::runner {
namespace {

absl::Status NoMatch(const Entry& entry, std::string_view content, const EditFile& call) {
  if (std::string_view wanted = call.old_string(); wanted.size() > 1 && wanted.ends_with('\n')) {
    wanted.remove_suffix(1);
    if (!content.ends_with('\n') && Occurrences(content, wanted).reaches_end()) {
      return Refusal(Shown(entry.path), " has no final newline. Leave it out of old_string.");
    }
  }
  std::string already;
  if (!Trim(call.new_string()).empty()) {
    if (const Occurrences done(content, call.new_string()); done.is_unique()) {
      already =
          Cat("new_string is, on ", done.DescribeLines(), ", so the edit may be made already. ");
    }
  }
  TakePrefix(content, kByteOrderMark);
  return Refusal("old_string is not in ", Shown(entry.path), ". ", already,
                 ExplainMismatch(SplitLines(content), SplitLines(call.old_string())));
}

absl::Status SeveralMatches(const Entry& entry, const Occurrences& found) {
  return Refusal("old_string occurs ",
                 found.count() == 1 ? "in places that overlap" : Cat(found.count(), " times"),
                 " in ", Shown(entry.path), ", on ", found.DescribeLines(),
                 ". Add neighbouring lines to pick one, or set replace_all to true.");
}

}  // namespace

absl::StatusOr<std::string> RunEditFile(const Tree& tree, const EditFile& call) {
  if (call.old_string().empty()) {
    return Refusal(
        "old_string is empty. Give the text to replace, or use write_file to write a "
        "whole file.");
  }
  if (call.old_string() == call.new_string()) {
    return Refusal("old_string and new_string are the same. Put the changed text in new_string.");
  }
  ASSIGN_OR_RETURN(const Entry entry, tree.Resolve(call.path()));
  ASSIGN_OR_RETURN(const std::string content, tree.ReadForEdit(entry));

  Occurrences found(content, call.old_string());
  EscapedBytes escapes;
  if (found.count() == 0 && !IsValidUtf8(content)) {
    escapes.Learn(call.old_string());
    found = Occurrences(content, escapes.Decode(call.old_string()));
  }
  if (found.count() == 0) return NoMatch(entry, content, call);
  if (!found.is_unique() && !call.replace_all()) return SeveralMatches(entry, found);

  const FileChange change{entry.path, entry.mode,
                          found.ReplaceWith(escapes.Decode(call.new_string()), kMaxEditBytes)};
  if (change.content.size() > kMaxEditBytes) return TooLargeToEdit(entry.path, kMaxEditBytes);
  RETURN_IF_ERROR(CommitChanges(tree.fd(), {&change, 1}));
  return Cat("Edited ", Shown(entry.path), ": ", Count(found.count(), "replacement"), ", on ",
             found.DescribeLines(), ".");
}

}  // namespace transom::runner
