#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/status.h"
#include "controller/audit/audit_log.h"
#include "controller/audit/redactor.h"
#include "controller/gateway/conversation.h"
#include "controller/store/run_terms.h"
#include "controller/store/store.h"
#include "controller/store/store_writer.h"

namespace transom {

// A harness's own call, or what came of it.
struct HarnessEntry {
  std::string_view event;
  JsonFields facts;  // Kept for ever: counts and Transom's own words only.
  std::vector<std::pair<std::string_view, std::string>> texts;  // The first sums a call up.
  std::vector<std::string> variables;                           // Their names.
};

// One run of one of a record's checks.
struct CheckEntry {
  int index = 0;
  std::string patch_sha256;   // Empty without the change.
  std::string policy_sha256;  // Of its sandbox, which for `transom check` may not be the run's.
};

// The one way by which anything about a run reaches the store. It redacts, honours
// retention.content, and writes the audit log. Call it before what it records takes effect, and go
// no further if it fails.
class RunJournal {
 public:
  // For a new run. `store` outlives it.
  RunJournal(const Store* store, std::string id, const Policy& policy,
             std::optional<absl::Duration> timeout);

  // For a stored run, under the terms that it began with.
  static absl::StatusOr<RunJournal> Reopen(const Store* store, const std::string& id);

  Redactor& redactor() { return redactor_; }

  // For a tool that the policy does not define. Only a known tool's name outlives the content.
  void AddKnownTool(std::string name) { known_tools_.push_back(std::move(name)); }

  // From now on, what an extraction records is written at Flush, and at Request, Lost and End. The
  // caller flushes before a call runs, and before any other wait.
  void HoldWrites() { writer_.Hold(); }
  absl::Status Flush() const { return writer_.Flush(); }
  // What `work` records takes one commit.
  absl::Status Gather(const Store::Work& work) const { return writer_.Gather(work); }

  // Each of these stores the run's record too.
  absl::Status Save(const store::Run& run) const;
  absl::Status Start(const store::Run& run) const;
  absl::Status Recovery(const store::Run& run) const;
  absl::Status End(const store::Run& run) const;
  // `event` is "apply_end" or "revert_end".
  absl::Status ReleaseEnd(std::string_view event, const store::Run& run, JsonFields facts,
                          const absl::Status& outcome) const;
  absl::Status Discard(const store::Run& run, const std::string& client = "") const;

  // A reviewer or a client is the daemon's name for one, and empty for the store's own user.
  absl::Status Apply(const store::ChangeSet& chosen, const store::Release& release,
                     const std::string& reviewer) const;
  absl::Status Revert(const store::Release& release, const std::string& reviewer) const;
  absl::Status Refusal(const store::Release& release, const absl::Status& why,
                       const std::string& reviewer) const;

  absl::Status Export(const store::Run& run, const std::string& bundle_sha256,
                      const std::string& key_id, const std::string& reviewer) const;

  absl::Status Request(std::span<const Message> conversation);
  absl::Status Lost(const LostAttempt& attempt) const;
  absl::Status Reply(const absl::StatusOr<ModelTurn>& turn) const;
  absl::Status AddToTranscript(const Message& message) const;

  // A call has an Approval if it needs one, then at once its Decision, which gives its number. It
  // has a Result if it ran. Other calls may come between those two.
  absl::Status Approval(const ToolRequest& request, const store::Call& call,
                        const std::string& reviewer) const;
  absl::StatusOr<int64_t> Decision(const ToolRequest& request, store::Call call);
  absl::Status Result(int64_t call, std::string_view text, bool is_error) const;

  // These share that numbering. An error in `verdict` is a denial. With a `reviewer`, even an empty
  // one, the call was put to a person.
  absl::StatusOr<int64_t> HarnessCall(const HarnessEntry& entry, const absl::Status& verdict,
                                      const std::optional<std::string>& reviewer);
  absl::Status HarnessResult(int64_t call, const HarnessEntry& entry,
                             const absl::Status& outcome) const;
  absl::Status ProcessEnd(int64_t call, const JsonFields& facts) const;

  // A step of the prepare stage, or of an agent that has the gateway.
  absl::Status Brokered(const HarnessEntry& entry) const;

  // A check's texts are redacted before they enter a record. The second stores the record too.
  absl::Status Check(const store::Run& run, const CheckEntry& entry) const;
  absl::Status CheckResult(const store::Run& run, const CheckEntry& entry) const;

  absl::Status Exec(const store::Run& run) const;
  absl::Status ExecResult(const store::Run& run, const store::Stream& standard_output,
                          const store::Stream& standard_error) const;

 private:
  RunJournal(const Store* store, std::string id, RunTerms terms)
      : store_(store), writer_(store), id_(std::move(id)), terms_(std::move(terms)) {}

  absl::Status Log(std::string_view event, const JsonFields& facts, JsonFields content = {}) const;
  absl::Status LogAndSave(std::string_view event, const JsonFields& facts,
                          const JsonFields& content, const store::Run& run) const;
  absl::Status AddPart(Store::Part part, std::string body) const;
  store::Run AsStored(const store::Run& run) const;
  JsonFields Describe(const ToolRequest& request) const;
  JsonFields Describe(const Message& message) const;
  JsonFields Describe(const absl::Status& outcome) const;
  JsonFields Describe(const HarnessEntry& entry) const;
  JsonFields Describe(const store::Release& release) const;
  std::string KnownToolName(const ToolRequest& request) const;

  const Store* store_;
  mutable StoreWriter writer_;
  std::string id_;
  RunTerms terms_;
  Redactor redactor_;
  std::vector<std::string> known_tools_;
  int64_t requests_ = 0;
  int64_t calls_ = 0;
};

// What `policy` asks for its runs.
RunTerms TermsOf(const Policy& policy, std::optional<absl::Duration> timeout);

}  // namespace transom
