import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"

/**
 * Claude Code carries on with its turn when its input closes, so it would go on changing files after
 * Heddle was killed. This shell's input closes then too, and it tells Claude Code to stop.
 */
export const stopWhenOrphaned = (child: ChildProcessWithoutNullStreams): void => {
  if (process.platform === "win32" || child.pid === undefined) return
  const watchdog = spawn("/bin/sh", ["-c", `read _; kill -TERM ${child.pid}`], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
    env: {},
  })
  // Without a shell there is no watchdog, and nothing else is lost.
  watchdog.on("error", () => {})
  child.once("exit", () => watchdog.kill("SIGKILL"))
}
