#include "controller/cli/run_view.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "common/text.h"
#include "controller/broker/retry_message.h"
#include "controller/cli/evidence_view.h"
#include "controller/cli/live_view.h"
#include "controller/review/evidence.h"

namespace transom::cli {
namespace {

std::string PlaceOf(const store::Run& run) {
  return run.workspace().empty() ? "(no folder)" : OneLine(run.workspace());
}

std::string StateOf(const store::Run& run) {
  if (run.applied()) return "applied";
  if (run.discarded()) return "discarded";
  if (run.status() == "completed" && !AllChecksPassed(run)) {
    const bool ran = std::all_of(run.checks().begin(), run.checks().end(),
                                 [&run](const store::Check& check) { return HasRun(check, run); });
    return ran ? "checks failed" : "not checked";
  }
  return run.exit_code() != 0 && run.error_code().empty() ? Cat("exit ", run.exit_code())
                                                          : run.status();
}

std::string DescribeHits(const store::Run& run) {
  std::string text;
  for (const store::Limit& limit : run.limits()) {
    if (limit.hits() == 0) continue;
    text += Cat(text.empty() ? "" : ", ", limit.name(), " (", LimitValueText(limit), ", ",
                EnforcementOf(limit), ", ", Count(limit.hits(), "time"), ")");
  }
  return text;
}

void PrintField(const Terminal& terminal, const std::string& name, std::string_view value) {
  if (value.empty()) return;
  terminal.Print(absl::StrFormat("%-11s", name), Style::kDim).PrintLine(OneLine(value));
}

void PrintSection(const Terminal& terminal, std::string_view title, std::string_view text) {
  if (text.empty()) return;
  terminal.Print("\n").PrintLine(title, Style::kBold);
  PrintQuoted(terminal, text);
}

void PrintMessage(const Terminal& terminal, const Message& message) {
  const bool from_model = message.role == Message::Role::kAssistant;
  const char* from_user = IsRetryMessage(message.text) ? "Failed checks" : "Task";
  const char* title = message.role == Message::Role::kTool ? "Result" : from_user;
  PrintSection(terminal, from_model ? "Model" : title, message.text);
  for (const ToolRequest& request : message.tool_requests) {
    PrintSection(terminal, Cat("Call: ", OneLine(request.name, 64)),
                 request.arguments.empty() ? "{}" : request.arguments);
  }
}

std::string DescribeHidden(const store::Run& run) {
  constexpr int kMaxShown = 20;
  std::string text;
  for (int i = 0; i < run.hidden_size(); ++i) {
    if (i == kMaxShown) return text + " and more; --json lists them";
    text += Cat(i == 0 ? "" : ", ", run.hidden(i));
  }
  return text;
}

std::string_view TitleOfTask(const store::Run& run) {
  if (run.kind() == kExtraction) return "Text";
  return run.kind() == "exec" ? "Command" : "Task";
}

}  // namespace

std::string LocalTime(int64_t unix_ms) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixMillis(unix_ms), absl::LocalTimeZone());
}

std::string DescribeSpend(const store::Run& run) {
  const store::Usage& usage = run.usage();
  std::string text;
  const bool has_gate = run.kind() == "run" || run.kind() == kExtraction;
  if (has_gate || !run.model().empty()) {
    text = Cat(Count(usage.requests(), "request"), ", ",
               has_gate ? Count(usage.tool_calls(), "tool call") + ", " : "",
               usage.estimated() ? "about " : "",
               Count(usage.input_tokens() + usage.output_tokens(), "token"), ", ");
  }
  if (usage.has_usd()) absl::StrAppendFormat(&text, "$%.4f, ", usage.usd());
  return text + absl::StrFormat("%.1fs", static_cast<double>(run.duration_ms()) / 1000);
}

void PrintRunList(const Terminal& terminal, const std::vector<store::Run>& runs,
                  bool with_workspace) {
  constexpr char kColumns[] = "%-8s  %-16s  %-7s  %-15s  %5s  %s%s";
  terminal.PrintLine(absl::StrFormat(kColumns, "ID", "STARTED", "KIND", "STATE", "FILES",
                                     with_workspace ? "WORKSPACE: " : "", "TASK"),
                     Style::kBold);
  for (const store::Run& run : runs) {
    const std::string place =
        with_workspace ? Cat(PlaceOf(run), run.task().empty() ? "" : ": ") : "";
    const std::string row = absl::StrFormat(
        kColumns, run.id(), LocalTime(run.created_at_ms()), run.kind(), StateOf(run),
        run.has_change() ? Cat(run.change().files_size()) : "-", place, OneLine(run.task(), 60));
    terminal.PrintLine(Cat(absl::StripTrailingAsciiWhitespace(row)));
  }
}

void PrintRunDetails(const Terminal& terminal, const RunDetails& details) {
  const store::Run& run = details.run;
  PrintField(terminal, "Run", Cat(run.id(), " (", run.kind(), ")"));
  PrintField(terminal, "Parent", run.parent());
  PrintField(terminal, "Client", run.client());
  PrintField(terminal, "Policy", run.policy_name());
  PrintField(
      terminal, "Status",
      Cat(run.status(), run.applied() ? ", applied" : "", run.discarded() ? ", discarded" : ""));
  PrintField(terminal, "Exit code", run.has_exit_code() ? Cat(run.exit_code()) : "");
  PrintField(terminal, "Workspace", run.workspace().empty() ? PlaceOf(run) : run.workspace());
  PrintField(terminal, "Image", run.rootfs());
  PrintField(terminal, "Model", run.model());
  PrintField(terminal, "Started", LocalTime(run.created_at_ms()));
  PrintField(terminal, "Spent", DescribeSpend(run));
  PrintField(terminal, "Limits hit", DescribeHits(run));
  PrintField(terminal, "Hidden", DescribeHidden(run));
  PrintField(terminal, "Protected", absl::StrJoin(run.protect(), ", "));
  PrintField(terminal, "SHA-256", run.change().patch_sha256());
  PrintReleases(terminal, run);
  PrintSection(terminal, "Error", run.error_message());
  if (details.transcript && !details.transcript->empty()) {
    for (const Message& message : *details.transcript) PrintMessage(terminal, message);
    return;
  }
  PrintSection(terminal, TitleOfTask(run), run.task());
  if (!details.calls.empty()) terminal.Print("\n").PrintLine("Calls", Style::kBold);
  if (details.earlier_calls > 0) {
    terminal.PrintLine(Cat("(", Count(details.earlier_calls, "earlier call"), ": `transom audit ",
                           run.id(), "`)"));
  }
  for (const store::Call& call : details.calls) PrintCall(terminal, call);
  PrintSection(terminal, run.kind() == kExtraction ? "Value" : "Model", run.output());
  PrintSection(terminal, "Standard output", details.standard_output.kept());
  PrintSection(terminal, "Standard error", details.standard_error.kept());
}

}  // namespace transom::cli
