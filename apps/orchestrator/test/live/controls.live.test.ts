import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { claudeAgent, codexAgent } from "@heddle/testkit"
import { expect, it, vi } from "vitest"
import { WAIT_MS } from "../../../../test/patience.ts"
import { scratchFolder } from "../cli/binary.ts"
import { builtIn, serveAgent } from "./server.ts"

/** Has the hook `"continue": false` too, after which Claude Code keeps the prompt for its next turn. */
const HOOK = `case "$(cat)" in *hunter2*) echo 'No secrets.' >&2; exit 2;; *hunter3*) echo '{"continue":false,"stopReason":"Stop."}';; esac`

it.each([codexAgent, claudeAgent])(
  "$name: the command line tells of blocked messages, which no kill brings back",
  async (agent) => {
    const { heddle, restart, dispatch, call, settled, model } = await serveAgent(agent)
    const sources = agent === claudeAgent ? { settingSources: ["user"] } : {}
    await restart("SIGTERM", sources, () => agent.addPromptHook(heddle.home, HOOK))
    const folder = scratchFolder()
    const modelSelection = { instanceId: agent.instanceId }
    await dispatch({
      type: "thread.create",
      threadId: "t",
      modelSelection,
      worktreePath: folder,
      runtimeMode: "full-access",
    })
    await heddle.ok("send", "t", "alpha")
    expect(await heddle.run("send", "t", "my hunter2")).toMatchObject({
      code: 1,
      err: expect.stringContaining("No secrets."),
    })
    expect(await heddle.run("send", "t", "my hunter3")).toMatchObject({
      code: 1,
      err: expect.stringContaining("Stop."),
    })

    const busy = heddle.launch("send", "t", "!shell until test -e go; do sleep 0.05; done")
    await busy.saw("err", "until")
    const steer = heddle.launch("send", "t", "--steer", "and hunter2")
    const isSent = async () =>
      (await call("events.read", { threadId: "t" })).events.some(({ type }) => type === "steer.sent")
    await vi.waitUntil(isSent, { timeout: WAIT_MS })
    expect(await heddle.run("interrupt", "t", "5")).toMatchObject({ code: 1, err: expect.stringContaining("too late") })
    writeFileSync(join(folder, "go"), "")
    expect(await steer.finished).toMatchObject({ code: 1, err: expect.stringContaining("No secrets.") })
    await settled("t")

    await restart("SIGKILL", sources)
    await heddle.ok("send", "t", "beta")
    await heddle.ok("compact", "t", "--strategy", "local")
    expect(await heddle.ok("show", "t")).toMatch(/> my hunter2\n *> \[blocked/)
    expect(await heddle.ok("export", "t", "--format", "atif")).not.toContain("hunter")
    expect(JSON.stringify(model.requests.map(({ body }) => body))).not.toContain("hunter")
  },
)

it("does not advise sending a message again that the server took before it shut down", async () => {
  const { heddle, dispatch, stop } = await serveAgent(builtIn("direct"))
  await dispatch({ type: "thread.create", threadId: "t", modelSelection: { instanceId: "direct" } })
  const sending = heddle.launch("send", "t", "!hold")
  await sending.saw("out", "re:")
  await stop("SIGTERM")
  const { code, err } = await sending.finished
  expect([code, err]).toEqual([1, expect.stringContaining("`heddle show t`")])
  expect(err).not.toContain("again")
})
