#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "controller/async/condition.h"
#include "controller/audit/audit_log.h"
#include "controller/broker/broker.h"
#include "controller/broker/store_ledger.h"
#include "tests/scratch_folder.h"

namespace transom {
namespace {

using Box = std::shared_ptr<OpenSandbox>;
using testing::ElementsAre;
using testing::HasSubstr;

Task<absl::Status> AppendTo(std::shared_ptr<std::string> text, std::string bytes) {
  *text += bytes;
  co_return absl::OkStatus();
}

Task<absl::StatusOr<std::string>> TakeRest(std::shared_ptr<std::string> rest) {
  co_return std::exchange(*rest, "");
}

Task<absl::Status> WaitForWakeUp(Condition* wake_up, bool* reached) {
  *reached = true;
  co_await wake_up->Wait();
  co_return absl::OkStatus();
}

std::vector<std::string> PathsOf(const store::ChangeSet& change) {
  std::vector<std::string> paths;
  for (const store::FileChange& file : change.files()) paths.push_back(file.path());
  return paths;
}

class OpenSandboxTest : public testing::TestWithParam<WorkspaceMode> {
 protected:
  template <typename T>
  using Pending = std::shared_ptr<std::optional<T>>;

  struct Command {
    Pending<absl::StatusOr<CommandEnd>> end;
    std::shared_ptr<std::string> output = std::make_shared<std::string>();
  };

  OpenSandboxTest() {
    scratch_.Write("project/old", "old\n");
    scratch_.Write("project/folder/kept", "kept\n");
    scratch_.Write("home/f", "");
    const Environment environment = {{"HOME", scratch_.PathOf("home")}, {"PATH", "/usr/bin:/bin"}};
    broker_ = Broker::Open(environment, TRANSOM_RUNNER).value();
  }

  void TearDown() override {
    for (const Box& box : opened_) EXPECT_EQ(Await(box->Close({})).status(), absl::OkStatus());
    // It has no work left only if the closed sandboxes left nothing behind.
    io_.restart();
    io_.run();
  }

  template <typename T>
  Pending<T> Begin(Task<T> task) {
    auto result = std::make_shared<std::optional<T>>();
    asio::co_spawn(io_, Keep(std::move(task), result), [](const std::exception_ptr& thrown) {
      if (thrown) std::rethrow_exception(thrown);
    });
    return result;
  }

  void RunUntil(const std::function<bool()>& done) {
    io_.restart();
    while (!done()) {
      if (io_.run_one() == 0) throw std::logic_error("the loop has run out of work");
    }
  }

  template <typename T>
  T Finish(const Pending<T>& pending) {
    RunUntil([&] { return pending->has_value(); });
    return std::move(**pending);
  }

  template <typename T>
  T Await(Task<T> task) {
    return Finish(Begin(std::move(task)));
  }

  Box Keeping(const absl::StatusOr<Box>& box) {
    EXPECT_EQ(box.status(), absl::OkStatus());
    return opened_.emplace_back(box.value());
  }

  Box Open() {
    RunRequest request{.workspace = scratch_.PathOf("project"), .client = "tester"};
    request.policy.workspace.mode = GetParam();
    return Keeping(Await(broker_->OpenSandboxFor(request, "sandbox")));
  }

  Command BeginShell(const Box& box, std::string line, std::stop_token stop = {}) {
    Command command;
    const HarnessStreams streams{.output = std::bind_front(AppendTo, command.output)};
    command.end = Begin(box->Execute({.shell = std::move(line), .merge_output = true}, streams,
                                     {.stop = std::move(stop)}));
    return command;
  }

  // Returns once it is under way.
  Command BeginEndless(const Box& box, std::stop_token stop = {}) {
    Command command = BeginShell(box, "echo begun; sleep 300", std::move(stop));
    RunUntil([&] { return !command.output->empty() || command.end->has_value(); });
    return command;
  }

  std::string Shell(const Box& box, std::string line) {
    const Command command = BeginShell(box, std::move(line));
    const absl::StatusOr<CommandEnd> end = Finish(command.end);
    EXPECT_EQ(end.status(), absl::OkStatus());
    EXPECT_EQ(end.value_or(CommandEnd()).code, 0) << *command.output;
    return *command.output;
  }

  std::string Checkpoint(const Box& box) {
    const absl::StatusOr<CheckpointName> name = Await(box->Checkpoint("", {}));
    EXPECT_EQ(name.status(), absl::OkStatus());
    return name.value_or(CheckpointName()).id;
  }

  ScratchFolder scratch_;
  asio::io_context io_;
  std::unique_ptr<Broker> broker_;
  std::vector<Box> opened_;

 private:
  template <typename T>
  static Task<void> Keep(Task<T> task, Pending<T> result) {
    T value = co_await std::move(task);
    result->emplace(std::move(value));
  }
};

TEST_P(OpenSandboxTest, OverlappingCallsEachGetTheirOwnResultAndNumber) {
  constexpr int kEach = 12;
  const Box box = Open();
  std::vector<Command> commands;
  std::vector<Pending<absl::StatusOr<ToolOutcome>>> tools;
  std::vector<Pending<absl::StatusOr<uint64_t>>> writes;
  for (int i = 0; i < kEach; ++i) {
    // None can end before the last write, so they must overlap.
    const std::string line = Cat("until [ -e w", kEach - 1, " ]; do sleep .05; done; echo n", i);
    commands.push_back(BeginShell(box, line));
    const ToolRequest call{.name = "run_command", .arguments = Cat(R"({"command":")", line, "\"}")};
    tools.push_back(Begin(box->CallTool(call, {})));
  }
  const auto saved = Begin(box->Checkpoint("during", {}));
  const auto change = Begin(broker_->ChangeSoFar(box->record().id(), {}));
  for (int i = 0; i < kEach; ++i) {
    const ByteSource source = std::bind_front(TakeRest, std::make_shared<std::string>(i, 'x'));
    writes.push_back(Begin(box->WriteFile({.path = Cat("w", i)}, source, {})));
  }
  for (int i = 0; i < kEach; ++i) {
    EXPECT_EQ(Finish(commands[i].end).status(), absl::OkStatus());
    EXPECT_EQ(*commands[i].output, Cat("n", i, "\n"));
    EXPECT_THAT(Finish(tools[i]).value().text, HasSubstr(Cat("n", i, "\n")));
    EXPECT_EQ(Finish(writes[i]).value(), i);
  }
  EXPECT_EQ(Finish(saved).status(), absl::OkStatus());
  EXPECT_EQ(Finish(change).status(), absl::OkStatus());

  const store::Run run = Await(box->Close({})).value();
  EXPECT_EQ(run.status(), "completed");
  EXPECT_EQ(run.change().files_size(), kEach);
  EXPECT_EQ(run.usage().tool_calls(), kEach);
  std::map<int, int> records_by_call;
  const auto count = [&](const AuditRecord& record) {
    const size_t at = record.entry.find(R"("call":)");
    if (at != std::string::npos) ++records_by_call[std::stoi(record.entry.substr(at + 7))];
    return true;
  };
  ASSERT_EQ(AuditLog(&broker_->store()).Read(run.id(), count), absl::OkStatus());
  EXPECT_EQ(records_by_call.size(), (3 * kEach) + 1);
  EXPECT_THAT(records_by_call, testing::Each(testing::Pair(testing::_, 2)));
}

TEST_P(OpenSandboxTest, RewindEndsCallsAndLaterOnesSeeTheOldFiles) {
  const Box box = Open();
  Shell(box, "echo 1 >f; echo 1 >/tmp/f; echo 1 >~/f; rm old");
  const std::string first = Checkpoint(box);
  Shell(box, "echo 2 >f; echo 2 >/tmp/f; rm ~/f; rm -r folder; touch later");
  const Command running = BeginEndless(box);

  const auto rewound = Begin(box->Rewind(first));
  const auto again = Begin(box->Rewind(first));
  const Command later = BeginShell(box, "cat f /tmp/f ~/f folder/kept; ls");
  EXPECT_EQ(CodeOf(Finish(running.end).status()), ErrorCode::kInterrupted);
  EXPECT_EQ(Finish(rewound), absl::OkStatus());
  EXPECT_EQ(Finish(again), absl::OkStatus());
  // It entered after the first rewind, and perhaps before the second.
  if (Finish(later.end).ok()) {
    EXPECT_EQ(*later.output, "1\n1\n1\nkept\nf\nfolder\n");
  }
  EXPECT_EQ(Shell(box, "cat f /tmp/f ~/f folder/kept; ls"), "1\n1\n1\nkept\nf\nfolder\n");
  EXPECT_THAT(PathsOf(Await(box->Close({})).value().change()), ElementsAre("f", "old"));
}

TEST_P(OpenSandboxTest, ForksGoTheirOwnWaysAndOutliveTheirParent) {
  const Box box = Open();
  Shell(box, "echo 1 >first");
  const std::string first = Checkpoint(box);
  Shell(box, "echo 2 >second");
  const auto making_early = Begin(box->Fork(first, {}));
  const auto making_late = Begin(box->Fork("", {}));
  const Box early = Keeping(Finish(making_early));
  const Box late = Keeping(Finish(making_late));
  EXPECT_THAT(PathsOf(Await(box->Close({})).value().change()), ElementsAre("first", "second"));

  Shell(early, "echo 3 >early");
  Shell(late, "rm first");
  EXPECT_THAT(PathsOf(Await(late->Close({})).value().change()), ElementsAre("second"));
  const store::Run run = Await(early->Close({})).value();
  EXPECT_THAT(PathsOf(run.change()), ElementsAre("early", "first"));
  EXPECT_EQ(run.parent(), box->record().id());
  EXPECT_EQ(run.client(), "tester");
}

TEST_P(OpenSandboxTest, ALiveChangeCanBeReadAfterTheSandboxHasClosed) {
  const Box box = Open();
  Shell(box, "echo new >old");
  const LiveChange live = Await(box->ChangeSoFar({})).value();
  Shell(box, "echo newer >old");
  ASSERT_EQ(Await(box->Close({})).status(), absl::OkStatus());
  ASSERT_THAT(PathsOf(live.change), ElementsAre("old"));
  EXPECT_EQ(live.blobs.Get(live.change.files(0).after().sha256()).value(), "new\n");
  EXPECT_EQ(CodeOf(Await(broker_->ChangeSoFar(box->record().id(), {})).status()),
            ErrorCode::kNotFound);
}

TEST_P(OpenSandboxTest, LiveChangesThatNobodyReadsAreFewAndHoldNoLargeCopy) {
  const Box box = Open();
  Shell(box, "echo new >old; echo large >.gitignore; head -c 17M /dev/zero >large");
  std::vector<LiveChange> held;
  for (int i = 0; i < 8; ++i) held.push_back(Await(box->ChangeSoFar({})).value());
  EXPECT_EQ(CodeOf(Await(box->ChangeSoFar({})).status()), ErrorCode::kOverloaded);
  const std::string runs = Cat(broker_->state_folder(), "/runs");
  const UniqueFd folder = OpenAt(AT_FDCWD, runs, O_RDONLY).value();
  const std::vector<std::string> ids = ListFolder(folder.get()).value();
  EXPECT_EQ(ids.size(), 9);
  for (const std::string& id : ids) {
    if (id == box->record().id()) continue;
    EXPECT_NE(faccessat(folder.get(), Cat(id, "/upper/large").c_str(), F_OK, 0), 0);
  }
  held.pop_back();
  EXPECT_EQ(Await(box->ChangeSoFar({})).status(), absl::OkStatus());
}

TEST_P(OpenSandboxTest, CancellingOneCallLeavesTheOthers) {
  const Box box = Open();
  const std::stop_source stop;
  const Command cancelled = BeginEndless(box, stop.get_token());
  const Command other = BeginShell(box, "until [ -e go ]; do sleep .05; done; echo went");
  stop.request_stop();
  EXPECT_EQ(CodeOf(Finish(cancelled.end).status()), ErrorCode::kCancelled);
  Shell(box, "touch go");
  EXPECT_EQ(Finish(other.end).status(), absl::OkStatus());
  EXPECT_EQ(*other.output, "went\n");
}

TEST_P(OpenSandboxTest, CloseEndsCallsButDoesNotWaitForAClientThatNeverReads) {
  const Box box = Open();
  Shell(box, "echo 1 >f");
  const Command running = BeginEndless(box);
  Condition wake_up;
  bool stuck = false;
  const ByteSink sink = [&](const std::string&) { return WaitForWakeUp(&wake_up, &stuck); };
  const auto reading = Begin(box->ReadFile({.path = "f"}, sink, {}));
  RunUntil([&] { return stuck; });

  const auto first = Begin(box->Close(Error(ErrorCode::kTimedOut, "idle")));
  const auto second = Begin(box->Close({}));
  EXPECT_EQ(Finish(first).value().status(), "timed_out");
  EXPECT_EQ(Finish(second).value().status(), "timed_out");
  const absl::Status cut_short = Finish(running.end).status();
  EXPECT_EQ(CodeOf(cut_short), ErrorCode::kInterrupted);
  EXPECT_THAT(std::string(MessageOf(cut_short)), HasSubstr("may have run in part: idle"));
  EXPECT_EQ(CodeOf(Finish(BeginShell(box, "true").end).status()), ErrorCode::kConflict);
  EXPECT_EQ(StoreLedger(broker_.get())
                .Apply(box->record().id(), {.tree = scratch_.PathOf("project")})
                .status(),
            absl::OkStatus());
  EXPECT_EQ(scratch_.Read("project/f"), "1\n");

  wake_up.NotifyAll();
  EXPECT_EQ(CodeOf(Finish(reading).status()), ErrorCode::kInterrupted);
}

TEST_P(OpenSandboxTest, TheEndOfItsParentInterruptsAForkAndACallThatWaitsBehindIt) {
  const Box box = Open();
  const auto forked = Begin(box->Fork("", {}));
  const auto waiting = Begin(box->Checkpoint("", {}));
  RunUntil([&] { return broker_->List(std::nullopt).value().size() == 2; });
  ASSERT_TRUE(Await(box->Close(Error(ErrorCode::kInterrupted, "the daemon stopped."))).ok());
  EXPECT_EQ(CodeOf(Finish(forked).status()), ErrorCode::kInterrupted);
  EXPECT_EQ(CodeOf(Finish(waiting).status()), ErrorCode::kInterrupted);
  const std::vector<store::Run> runs = broker_->List(std::nullopt).value();
  for (const store::Run& run : runs) EXPECT_EQ(run.status(), "interrupted");
}

TEST_P(OpenSandboxTest, CloseAtAnyStepOfARewindOrForkKeepsWholeFiles) {
  for (int steps = 0; steps < 64; steps += 1 + (steps / 3)) {
    const Box box = Open();
    Shell(box, "echo 1 >a; echo 1 >b");
    const std::string first = Checkpoint(box);
    Shell(box, "rm a b; echo 2 >c; echo 2 >d");
    const auto rewound = Begin(box->Rewind(first));
    const auto forked = Begin(box->Fork("", {}));
    int taken = 0;
    RunUntil([&] { return ++taken > steps || forked->has_value(); });

    const store::Run run = Await(box->Close({})).value();
    EXPECT_EQ(run.status(), "completed") << run.error_message();
    if (Finish(rewound).ok()) {
      EXPECT_THAT(PathsOf(run.change()), ElementsAre("a", "b"));
    } else {
      EXPECT_THAT(PathsOf(run.change()), ElementsAre("c", "d"));
    }
    if (const absl::StatusOr<Box> fork = Finish(forked); fork.ok()) Keeping(fork);
    EXPECT_NE(access(Cat(broker_->store().RunFolder(run.id()), "/checkpoints").c_str(), F_OK), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Modes, OpenSandboxTest,
                         testing::Values(WorkspaceMode::kOverlay, WorkspaceMode::kCopy),
                         [](const auto& mode) {
                           return mode.param == WorkspaceMode::kCopy ? "copy" : "overlay";
                         });

}  // namespace
}  // namespace transom
