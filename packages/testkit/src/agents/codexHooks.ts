import { spawn } from "node:child_process"
import { appendFileSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import * as Schema from "effect/Schema"

const Hook = Schema.Struct({ key: Schema.String, currentHash: Schema.String })

const decodeListing = Schema.decodeUnknownSync(
  Schema.Struct({ data: Schema.Array(Schema.Struct({ hooks: Schema.Array(Hook) })) }),
)

const decodeFrame = Schema.decodeSync(
  Schema.parseJson(Schema.Struct({ id: Schema.optional(Schema.Number), result: Schema.optional(Schema.Unknown) })),
)

/** Codex runs a hook once its user has trusted it, which its own programs do by the hash that it lists. */
export const trustCodexHooks = async (command: string, home: string, codexHome: string): Promise<void> => {
  const env = { PATH: process.env.PATH, HOME: home, CODEX_HOME: codexHome }
  const codex = spawn(command, ["app-server"], { cwd: home, env, stdio: ["pipe", "pipe", "ignore"] })
  const ask = (frame: object) => codex.stdin.write(`${JSON.stringify(frame)}\n`)
  ask({ id: 1, method: "initialize", params: { clientInfo: { name: "test", version: "1" } } })
  for await (const line of createInterface(codex.stdout)) {
    const { id, result } = decodeFrame(line)
    if (id === 1) ask({ id: 2, method: "hooks/list", params: { cwds: [home] } })
    if (id !== 2) continue
    for (const { key, currentHash } of decodeListing(result).data.flatMap(({ hooks }) => hooks)) {
      const trust = `\n[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`
      appendFileSync(join(codexHome, "config.toml"), trust)
    }
    codex.stdin.end()
  }
}
