#include "controller/audit/run_journal.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/audit/evidence_digest.h"
#include "controller/audit/evidence_seal.h"
#include "controller/audit/policy_digest.h"
#include "controller/gate/gate.h"
#include "controller/workspace/digest.h"

namespace transom {
namespace {

using Durability = StoreWriter::Durability;

constexpr char kNotKept[] = "[not kept: retention.content = false]";

// Other errors can quote a gateway, a call or a file.
constexpr ErrorCode kErrorsInOwnWords[] = {ErrorCode::kTimedOut, ErrorCode::kCancelled,
                                           ErrorCode::kInterrupted, ErrorCode::kLimitExceeded,
                                           ErrorCode::kSandboxUnavailable};

JsonFields SpendFacts(const TokenUsage& usage, std::optional<double> usd) {
  return JsonFields()
      .Number("input_tokens", usage.input)
      .Number("output_tokens", usage.output)
      .Raw("usd", usd && std::isfinite(*usd) ? absl::StrFormat("%.12g", *usd) : "null");
}

JsonFields ChangeFacts(const store::Run& run) {
  return JsonFields()
      .TextOrNull("patch_sha256", run.change().patch_sha256())
      .Number("files", run.change().files_size());
}

JsonFields CheckFacts(const CheckEntry& entry) {
  return JsonFields()
      .Number("check", entry.index + 1)
      .Flag("with_change", !entry.patch_sha256.empty())
      .TextOrNull("patch_sha256", entry.patch_sha256);
}

void WithholdCheckOutput(store::Run& run) {
  for (store::Check& check : *run.mutable_checks()) {
    if (!check.after().output().empty()) check.mutable_after()->set_output(kNotKept);
    if (!check.before().output().empty()) check.mutable_before()->set_output(kNotKept);
  }
}

JsonFields ErrorFacts(const absl::Status& outcome) {
  return JsonFields().TextOrNull("error", outcome.ok() ? "" : CodeName(CodeOf(outcome)));
}

}  // namespace

RunTerms TermsOf(const Policy& policy, std::optional<absl::Duration> timeout) {
  // A pipe's name, such as /dev/fd/63, serves many policies.
  struct stat info{};
  const bool is_file = stat(policy.file.c_str(), &info) == 0 && S_ISREG(info.st_mode);
  return {.policy_file = is_file ? RealPath(policy.file).value_or("") : "",
          .policy_digest = PolicyDigest(policy, timeout),
          .keep = policy.retention.runs.value_or(absl::InfiniteDuration()),
          .content = policy.retention.content};
}

RunJournal::RunJournal(const Store* store, std::string id, const Policy& policy,
                       std::optional<absl::Duration> timeout)
    : RunJournal(store, std::move(id), TermsOf(policy, timeout)) {
  redactor_.AddValuesOf(policy);
  known_tools_ = BuiltInToolNames();
  for (const CustomToolPolicy& tool : policy.custom_tools) known_tools_.push_back(tool.name);
}

absl::StatusOr<RunJournal> RunJournal::Reopen(const Store* store, const std::string& id) {
  ASSIGN_OR_RETURN(RunTerms terms, LoadTerms(*store, id));
  return RunJournal(store, id, std::move(terms));
}

absl::Status RunJournal::Log(std::string_view event, const JsonFields& facts,
                             JsonFields content) const {
  if (!terms_.content && !content.empty()) {
    const std::string withheld = content.Finish();
    content = JsonFields().Text("sha256", Sha256(withheld)).Number("bytes", std::ssize(withheld));
  }
  AuditEvent entry{"", id_, terms_.policy_digest, facts, std::move(content)};
  return writer_.Write(
      [store = store_, name = std::string(event), entry = std::move(entry)]() mutable {
        entry.name = name;
        absl::Status logged = AuditLog(store).Append(entry);
        if (logged.ok()) return logged;
        return Error(ErrorCode::kStoreError, Cat("stopped, because the audit log cannot take the `",
                                                 name, "` record: ", MessageOf(logged)));
      });
}

absl::Status RunJournal::AddPart(Store::Part part, std::string body) const {
  return writer_.Write([store = store_, id = id_, part, body = std::move(body)] {
    return store->Append(id, part, body);
  });
}

absl::Status RunJournal::LogAndSave(std::string_view event, const JsonFields& facts,
                                    const JsonFields& content, const store::Run& run) const {
  const auto write = [&]() -> absl::Status {
    RETURN_IF_ERROR(Log(event, facts, content));
    return Save(run);
  };
  return writer_.Together(write,
                          run.status() == kRunning ? Durability::kKill : Durability::kPowerCut);
}

JsonFields RunJournal::Describe(const ToolRequest& request) const {
  return JsonFields()
      .Text("id", redactor_.Text(request.id))
      .Text("name", redactor_.Text(request.name))
      .Text("arguments", redactor_.Arguments(request.arguments));
}

JsonFields RunJournal::Describe(const Message& message) const {
  std::vector<JsonFields> calls;
  for (const ToolRequest& request : message.tool_requests) calls.push_back(Describe(request));
  JsonFields fields;
  fields.Text("role", RoleName(message.role)).Text("text", redactor_.Text(message.text));
  return calls.empty() ? fields : fields.Objects("tool_calls", calls);
}

JsonFields RunJournal::Describe(const absl::Status& outcome) const {
  if (outcome.ok()) return {};
  return JsonFields().Text("message", redactor_.Text(MessageOf(outcome)));
}

JsonFields RunJournal::Describe(const HarnessEntry& entry) const {
  JsonFields fields;
  for (const auto& [name, text] : entry.texts) {
    fields.Text(name, name.ends_with("sha256") ? text : redactor_.Text(text));
  }
  std::vector<std::string> names;
  for (const std::string& name : entry.variables) names.push_back(redactor_.Text(name));
  return names.empty() ? fields : fields.Texts("variables", names);
}

// Any other name is the model's own text, which must not outlive the run's content.
std::string RunJournal::KnownToolName(const ToolRequest& request) const {
  return std::ranges::count(known_tools_, request.name) > 0 ? request.name : "";
}

store::Run RunJournal::AsStored(const store::Run& run) const {
  const auto kept = [this](const std::string& text, bool keep) {
    return keep || text.empty() ? redactor_.Text(text) : kNotKept;
  };
  const bool in_own_words = std::ranges::count(kErrorsInOwnWords, CodeNamed(run.error_code())) > 0;
  store::Run stored = run;
  stored.set_task(kept(run.task(), terms_.content));
  const bool is_value = run.kind() == kExtraction && terms_.content && !run.output().empty();
  stored.set_output(is_value ? redactor_.Arguments(run.output())
                             : kept(run.output(), terms_.content));
  stored.set_error_message(kept(run.error_message(), terms_.content || in_own_words));
  stored.set_model(redactor_.Text(run.model()));
  if (!terms_.content) WithholdCheckOutput(stored);
  return stored;
}

absl::Status RunJournal::Save(const store::Run& run) const {
  return writer_.Write([store = store_, stored = AsStored(run)] { return store->Save(stored); });
}

absl::Status RunJournal::Start(const store::Run& run) const {
  JsonFields facts;
  facts.Text("kind", run.kind())
      .TextOrNull("parent", run.parent())
      .Number("uid", getuid())
      .TextOrNull("client", run.client())
      .TextOrNull("policy_name", run.policy_name());
  JsonFields content;
  content.Text("workspace", redactor_.Text(run.workspace()))
      .TextOrNull("policy", redactor_.Text(terms_.policy_file))
      .TextOrNull("model", redactor_.Text(run.model()))
      .Text("task", redactor_.Text(run.task()));
  return writer_.Together([&]() -> absl::Status {
    RETURN_IF_ERROR(writer_.Write(
        [store = store_, id = id_, terms = terms_] { return SaveTerms(*store, id, terms); }));
    return LogAndSave("start", facts, content, run);
  });
}

absl::Status RunJournal::Recovery(const store::Run& run) const {
  return LogAndSave("recovery", JsonFields().Number("attempt", run.recovery_attempts()), {}, run);
}

absl::Status RunJournal::End(const store::Run& run) const {
  const store::Run stored = AsStored(run);
  JsonFields facts;
  facts.Text("status", run.status())
      .TextOrNull("error", run.error_code())
      .Include(ChangeFacts(run))
      .Text("evidence_sha256", EvidenceDigest(stored))
      .Text("checks_sha256", ChecksDigest(stored));
  JsonFields content;
  if (!run.error_message().empty()) content.Text("message", redactor_.Text(run.error_message()));
  const auto write = [&]() -> absl::Status {
    RETURN_IF_ERROR(
        writer_.Write([store = store_, id = id_] { return StartRetention(*store, id); }));
    return LogAndSave("end", facts, content, run);
  };
  RETURN_IF_ERROR(writer_.Together(write, Durability::kPowerCut));
  return Flush();
}

absl::Status RunJournal::Discard(const store::Run& run, const std::string& client) const {
  return LogAndSave("discard", JsonFields().Number("uid", getuid()).TextOrNull("client", client),
                    {}, run);
}

absl::Status RunJournal::Export(const store::Run& run, const std::string& bundle_sha256,
                                const std::string& key_id, const std::string& reviewer) const {
  JsonFields facts = ChangeFacts(run);
  facts.Text("bundle_sha256", bundle_sha256)
      .Text("key_id", key_id)
      .Number("uid", getuid())
      .TextOrNull("reviewer", reviewer);
  return store_->TransactDurably([&] { return Log("export", facts); });
}

absl::Status RunJournal::Request(std::span<const Message> conversation) {
  // After the first request, replies and results have records of their own.
  size_t first_new = ++requests_ == 1 ? 0 : conversation.size();
  while (first_new > 0 && conversation[first_new - 1].role == Message::Role::kUser) --first_new;
  std::vector<JsonFields> added;
  for (const Message& message : conversation.subspan(first_new)) added.push_back(Describe(message));
  RETURN_IF_ERROR(
      Log("request",
          JsonFields().Number("request", requests_).Number("messages", std::ssize(conversation)),
          added.empty() ? JsonFields() : JsonFields().Objects("added", added)));
  return Flush();
}

absl::Status RunJournal::Lost(const LostAttempt& attempt) const {
  RETURN_IF_ERROR(Log(
      "lost_attempt",
      JsonFields().Number("request", requests_).Include(SpendFacts(attempt.usage, attempt.usd))));
  return Flush();
}

absl::Status RunJournal::Reply(const absl::StatusOr<ModelTurn>& turn) const {
  JsonFields facts;
  facts.Number("request", requests_).Include(ErrorFacts(turn.status()));
  if (!turn.ok()) return Log("reply", facts, Describe(turn.status()));
  facts.Include(SpendFacts(turn->usage, turn->usd)).Flag("truncated", turn->truncated);
  return Log("reply", facts, Describe(turn->message));
}

absl::Status RunJournal::AddToTranscript(const Message& message) const {
  if (!terms_.content) return absl::OkStatus();
  return AddPart(Store::Part::kMessage, EncodeMessage(redactor_.Redact(message)));
}

absl::Status RunJournal::Approval(const ToolRequest& request, const store::Call& call,
                                  const std::string& reviewer) const {
  JsonFields facts;
  facts.Number("call", calls_ + 1)
      .TextOrNull("tool", KnownToolName(request))
      .Flag("approved", call.allowed())
      .Number("uid", getuid())
      .TextOrNull("reviewer", reviewer);
  return Log("approval", facts, Describe(request).Text("reason", redactor_.Text(call.reason())));
}

absl::StatusOr<int64_t> RunJournal::Decision(const ToolRequest& request, store::Call call) {
  const std::string tool = KnownToolName(request);
  const std::string reason = redactor_.Text(call.reason());
  JsonFields facts;
  facts.Number("call", ++calls_)
      .TextOrNull("tool", tool)
      .Text("decision", call.allowed() ? "allowed" : "denied");
  const JsonFields content = Describe(request).TextOrNull("reason", reason);
  call.set_tool(terms_.content ? redactor_.Text(call.tool()) : tool);
  call.set_reason(terms_.content || reason.empty() ? reason : kNotKept);
  // Made again, because a summary's cut could leave half of a secret.
  call.set_summary(terms_.content ? SummarizeCall(redactor_.Redact(request)) : "");
  RETURN_IF_ERROR(writer_.Together([&]() -> absl::Status {
    RETURN_IF_ERROR(Log("decision", facts, content));
    return AddPart(Store::Part::kCall, call.SerializeAsString());
  }));
  return calls_;
}

absl::Status RunJournal::Result(int64_t call, std::string_view text, bool is_error) const {
  JsonFields facts;
  facts.Number("call", call).Flag("is_error", is_error).Number("bytes", std::ssize(text));
  return Log("result", facts, JsonFields().Text("text", redactor_.Text(text)));
}

absl::StatusOr<int64_t> RunJournal::HarnessCall(const HarnessEntry& entry,
                                                const absl::Status& verdict,
                                                const std::optional<std::string>& reviewer) {
  constexpr size_t kSummaryBytes = 400;
  const std::string reason =
      verdict.ok() && reviewer ? "A person approved it." : redactor_.Text(MessageOf(verdict));
  const JsonFields number = JsonFields().Number("call", ++calls_);
  JsonFields facts = number;
  facts.Text("decision", verdict.ok() ? "allowed" : "denied").Include(entry.facts);
  JsonFields content = Describe(entry);
  if (!reason.empty()) content.Text("reason", reason);
  store::Call call;
  // No tool's name can have a colon.
  call.set_tool(Cat("harness:", entry.event));
  call.set_allowed(verdict.ok());
  call.set_reason(terms_.content || reason.empty() ? reason : kNotKept);
  if (terms_.content && !entry.texts.empty()) {
    const std::string whole = redactor_.Text(entry.texts[0].second);
    call.set_summary(
        whole.size() <= kSummaryBytes ? whole : Cat(Utf8Prefix(whole, kSummaryBytes - 3), "..."));
  }
  RETURN_IF_ERROR(writer_.Together([&]() -> absl::Status {
    if (reviewer) {
      JsonFields answer = number;
      answer.Text("tool", call.tool()).Flag("approved", verdict.ok()).Number("uid", getuid());
      RETURN_IF_ERROR(Log("approval", answer.TextOrNull("reviewer", *reviewer), content));
    }
    RETURN_IF_ERROR(Log(entry.event, facts, content));
    return AddPart(Store::Part::kCall, call.SerializeAsString());
  }));
  return calls_;
}

absl::Status RunJournal::HarnessResult(int64_t call, const HarnessEntry& entry,
                                       const absl::Status& outcome) const {
  JsonFields facts;
  facts.Number("call", call).Text("of", entry.event).Include(ErrorFacts(outcome));
  return Log("result", facts.Include(entry.facts), Describe(entry).Include(Describe(outcome)));
}

absl::Status RunJournal::ProcessEnd(int64_t call, const JsonFields& facts) const {
  return Log("process_end", JsonFields().Number("call", call).Include(facts));
}

absl::Status RunJournal::Brokered(const HarnessEntry& entry) const {
  return Log(entry.event, entry.facts, Describe(entry));
}

absl::Status RunJournal::Check(const store::Run& run, const CheckEntry& entry) const {
  const store::Check& check = run.checks(entry.index);
  JsonFields facts = CheckFacts(entry);
  facts.Text("sandbox_policy_sha256", entry.policy_sha256).Number("uid", getuid());
  return Log("check", facts,
             JsonFields().Text("name", check.name()).Text("command", check.command()));
}

absl::Status RunJournal::CheckResult(const store::Run& run, const CheckEntry& entry) const {
  const store::Check& check = run.checks(entry.index);
  const store::CheckOutcome& outcome = entry.patch_sha256.empty() ? check.before() : check.after();
  JsonFields facts = CheckFacts(entry);
  facts.Flag("passed", outcome.passed())
      .Raw("exit_code", outcome.has_exit_code() ? Cat(outcome.exit_code()) : "null")
      .Flag("timed_out", outcome.timed_out())
      .Number("duration_ms", outcome.duration_ms())
      .Text("checks_sha256", ChecksDigest(AsStored(run)));
  JsonFields content;
  content.Text("name", check.name()).Text("output", outcome.output());
  if (!outcome.error().empty()) content.Text("message", outcome.error());
  if (run.status() == kRunning) return LogAndSave("check_result", facts, content, run);
  return store_->TransactDurably([&]() -> absl::Status {
    // Or else checking a damaged record again would make it pass for sound.
    ASSIGN_OR_RETURN(const store::Run earlier, store_->Load(id_));
    RETURN_IF_ERROR(RequireSealed(*store_, earlier));
    return LogAndSave("check_result", facts, content, run);
  });
}

absl::Status RunJournal::Exec(const store::Run& run) const {
  return Log("exec", {}, JsonFields().Text("command", redactor_.Text(run.task())));
}

absl::Status RunJournal::ExecResult(const store::Run& run, const store::Stream& standard_output,
                                    const store::Stream& standard_error) const {
  JsonFields facts;
  facts.Raw("exit_code", run.has_exit_code() ? Cat(run.exit_code()) : "null");
  JsonFields content;
  // The streams can be large, so they are stored once and the log has their digests.
  const auto prepare = [&](std::string_view name, const store::Stream& stream) {
    const uint64_t bytes = stream.kept().size() + stream.dropped_bytes();
    store::Stream stored;
    stored.set_kept(redactor_.Text(stream.kept()));
    stored.set_dropped_bytes(terms_.content ? stream.dropped_bytes() : bytes);
    facts.Raw(Cat(name, "_bytes"), Cat(bytes));
    content.Text(Cat(name, "_sha256"), Sha256(stored.kept()));
    if (!terms_.content) stored.clear_kept();
    return stored.SerializeAsString();
  };
  const std::string output = prepare("stdout", standard_output);
  const std::string errors = prepare("stderr", standard_error);
  return writer_.Together([&]() -> absl::Status {
    RETURN_IF_ERROR(Log("result", facts, content));
    RETURN_IF_ERROR(AddPart(Store::Part::kStandardOutput, output));
    return AddPart(Store::Part::kStandardError, errors);
  });
}

}  // namespace transom
