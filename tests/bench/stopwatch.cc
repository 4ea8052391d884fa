// Times spawns and gRPC calls for speed.py, so that no interpreter is part of a figure.
//
// Each line of input is a job: {"repeat": N, "steps": [STEP...]}. A step is {"spawn": ARGV} or
// {"target", "method", "request"}, with the request in hex. Its answer is a line with the "seconds"
// of each repeat and the distinct "answers" of the last step, or with an "error".
//
// `stopwatch ADDRESS` is the yardstick instead: a gRPC server that answers every call with nothing.

#include <fcntl.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/synchronization/mutex.h"
#include "common/files.h"
#include "common/spawn.h"
#include "common/status.h"
#include "common/text.h"
#include "transom/v1/sandboxes.pb.h"

namespace transom {
namespace {

using nlohmann::json;

grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

std::string FromBuffer(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  return buffer.DumpToSingleSlice(&slice).ok() ? std::string(slice.begin(), slice.end()) : "";
}

bool Await(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  return queue.Next(&tag, &ok) && ok;
}

[[noreturn]] void ServeNothing(const std::string& address) {
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  while (true) {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream(&context);
    service.RequestCall(&context, &stream, queue.get(), queue.get(), &stream);
    if (!Await(*queue)) continue;
    grpc::ByteBuffer request;
    stream.Read(&request, &stream);
    Await(*queue);
    stream.WriteAndFinish(ToBuffer(""), {}, grpc::Status::OK, &stream);
    Await(*queue);
  }
}

struct Step {
  std::vector<std::string> argv;
  grpc::GenericStub* stub = nullptr;
  std::string method;
  std::string request;
};

class Stopwatch {
 public:
  explicit Stopwatch(UniqueFd null) : null_(std::move(null)) {}

  absl::StatusOr<json> Time(const json& job) {
    std::vector<Step> steps;
    for (const json& step : job.at("steps")) steps.push_back(Prepare(step));
    std::vector<double> seconds;
    std::set<std::string> answers;
    for (int left = job.at("repeat"); left > 0; --left) {
      std::string answer;
      const auto start = std::chrono::steady_clock::now();
      for (const Step& step : steps) {
        ASSIGN_OR_RETURN(answer, step.stub == nullptr ? Spawn(step) : Call(step, answer));
      }
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      seconds.push_back(taken.count());
      answers.insert(absl::BytesToHexString(answer));
    }
    return json{{"seconds", seconds}, {"answers", answers}};
  }

 private:
  Step Prepare(const json& step) {
    if (step.contains("spawn")) return {.argv = step["spawn"]};
    const std::string target = step.at("target");
    if (!stubs_.contains(target)) {
      grpc::ChannelArguments arguments;
      arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
      stubs_.try_emplace(
          target, grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments));
    }
    return {.stub = &stubs_.at(target),
            .method = step.at("method"),
            .request = absl::HexStringToBytes(step.at("request").get<std::string>())};
  }

  absl::StatusOr<std::string> Spawn(const Step& step) const {
    const std::array streams = {null_.get(), null_.get(), STDERR_FILENO};
    ASSIGN_OR_RETURN(const pid_t pid, SpawnClean(step.argv.at(0), step.argv, environ, streams));
    int status = 0;
    if (waitpid(pid, &status, 0) == pid && status == 0) return "";
    return absl::UnknownError(Cat(step.argv[0], " ended with wait status ", status));
  }

  // A call that follows another is made in the sandbox that the other answered with.
  absl::StatusOr<std::string> Call(const Step& step, const std::string& earlier) {
    std::string request = step.request;
    if (v1::Sandbox sandbox; !earlier.empty() && sandbox.ParseFromString(earlier)) {
      v1::GetSandboxRequest first_field;
      first_field.set_sandbox_id(sandbox.id());
      request += first_field.SerializeAsString();
    }
    grpc::ClientContext context;
    grpc::ByteBuffer answer;
    grpc::Status status;
    if (step.method.ends_with("/Execute") || step.method.ends_with("/GetDiff")) {
      context.set_initial_metadata_corked(true);
      const auto stream = step.stub->PrepareCall(&context, step.method, &queue_);
      stream->StartCall(&context);
      stream->WriteLast(ToBuffer(request), {}, &context);
      for (grpc::ByteBuffer next; Await(queue_); stream->Read(&next, &context)) answer.Swap(&next);
      stream->Finish(&status, &context);
      Await(queue_);
    } else {
      const auto call =
          step.stub->PrepareUnaryCall(&context, step.method, ToBuffer(request), &queue_);
      call->StartCall();
      call->Finish(&answer, &status, &context);
      Await(queue_);
    }
    if (status.ok()) return FromBuffer(answer);
    return absl::UnknownError(Cat(step.method, ": ", status.error_message()));
  }

  UniqueFd null_;
  grpc::CompletionQueue queue_;
  std::map<std::string, grpc::GenericStub> stubs_;
};

}  // namespace
}  // namespace transom

int main(int argc, char** argv) try {
  // As the daemon does, or the yardstick would be the slower for it.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (argc == 2) transom::ServeNothing(argv[1]);
  transom::Stopwatch stopwatch(transom::UniqueFd(open("/dev/null", O_RDWR | O_CLOEXEC)));
  for (std::string line; std::getline(std::cin, line);) {
    const auto result = stopwatch.Time(nlohmann::json::parse(line));
    std::cout << result.value_or(nlohmann::json{{"error", result.status().ToString()}}) << '\n'
              << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
