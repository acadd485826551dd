import { execFile } from "node:child_process"
import { createRequire } from "node:module"
import { promisify } from "node:util"
import { claudeOutside, codexOutside } from "@heddle/interchange/outside"
import { acpOutside } from "@heddle/providers/acp"
import * as Effect from "effect/Effect"

const claudeBinary = () =>
  createRequire(import.meta.url).resolve(`@anthropic-ai/claude-agent-sdk-${process.platform}-${process.arch}/claude`)

const programOf = ({ name }) => name.replace(/-default$/, "")

/** How a person goes on in each program's session from a terminal. The message comes on standard input. */
const COMMAND_LINES = {
  claude: (_, id) => [claudeBinary(), "--resume", id, "--allowedTools", "Bash,Write,Read", "--print"],
  codex: ({ command }, id) => [
    ...[process.execPath, command, "exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"],
    ...["resume", id, "-"],
  ],
  opencode: ({ command }, id) => [command, "run", "--session", id],
  gemini: ({ command, args }, id) => [command, args[0], "--resume", id, "--yolo"],
}

export const resume = (agent, { config }, { nativeId, cwd, text }, ...more: ReadonlyArray<string>) => {
  const [command, ...args] = COMMAND_LINES[programOf(agent)](config, nativeId)
  const running = promisify(execFile)(command, [...args, ...more], {
    cwd,
    env: { PATH: process.env.PATH, ...config.env },
  })
  running.child.stdin.end(text)
  return running
}

/** The agent's driver as a config gives it, with the reader of its sessions. */
export const providerWithOutside = (agent, { config, transport }) => {
  const fromFiles = { claude: claudeOutside, codex: codexOutside }[programOf(agent)]
  const read = fromFiles?.(config.env) ?? acpOutside({ ...config, env: { PATH: process.env.PATH, ...config.env } })
  return Effect.map(agent.provider(transport), (provider) => ({ ...provider, outside: { read, price: () => null } }))
}
