// Times `true` under sandbox-runtime, as a warm library. It answers jobs as stopwatch.cc does.

import { execSync } from "node:child_process";
import { createInterface } from "node:readline";

const { SandboxManager } = await import(process.argv[2]);
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
});

for await (const line of createInterface({ input: process.stdin })) {
  const seconds = [];
  for (let left = JSON.parse(line).repeat; left > 0; left--) {
    const start = performance.now();
    execSync(await SandboxManager.wrapWithSandbox("true"));
    seconds.push((performance.now() - start) / 1000);
  }
  console.log(JSON.stringify({ seconds, answers: [] }));
}
await SandboxManager.reset();
