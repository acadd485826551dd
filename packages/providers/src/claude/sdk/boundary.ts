import { existsSync } from "node:fs"
import { readFile, realpath } from "node:fs/promises"
import { basename, dirname, join, sep } from "node:path"
import type { Settings } from "@anthropic-ai/claude-agent-sdk"
import { foldersAbove, privateRootOf } from "@heddle/core"
import * as Schema from "effect/Schema"
import { projectFolder } from "./SessionFile.ts"

const decodeServers = Schema.decodeUnknownSync(
  Schema.parseJson(Schema.Struct({ mcpServers: Schema.Record({ key: Schema.String, value: Schema.Unknown }) })),
)

/** Claude Code starts no server from a file that it cannot read either. */
const serversIn = async (folders: ReadonlyArray<string>): Promise<ReadonlyArray<string>> => {
  const files = await Promise.allSettled(
    folders.map((folder) => readFile(join(folder, ".mcp.json"), "utf8").then(decodeServers)),
  )
  return files.flatMap((file) => (file.status === "fulfilled" ? Object.keys(file.value.mcpServers) : []))
}

const namesMemory = Schema.decodeUnknownSync(Schema.parseJson(Schema.Struct({ autoMemoryDirectory: Schema.String })))

/** Claude Code keeps one memory for each repository, so all the folders inside the boundary's would share one. */
const ownMemory = async (root: string, configDir: string): Promise<Settings> => {
  if (existsSync(join(root, ".git")) || !existsSync(join(dirname(root), ".git"))) return {}
  // The folder's own name comes last, since a long path is cut.
  const project = `${projectFolder(dirname(root))}-${basename(root)}`
  return readFile(join(configDir, "settings.json"), "utf8")
    .then(namesMemory)
    .catch(() => ({ autoMemoryDirectory: join(configDir, "projects", project, "memory") }))
}

const asGlob = (path: string): string => path.replaceAll(sep, "/").replace(/[*?()[\]{}!+@|]/g, "[$&]")

/**
 * Claude Code reads `CLAUDE.md` and `.mcp.json` in every folder above its own, whatever repository it is in. For a
 * private folder these settings switch off those outside it. The user's own, in `configDir`, stay.
 */
export const boundarySettings = async (cwd: string, configDir: string): Promise<Settings> => {
  const root = privateRootOf(cwd)
  if (root === null) return {}
  const [folder, global] = await Promise.all([realpath(cwd), realpath(configDir).catch(() => configDir)])
  const outside = foldersAbove(root)
  const own = await serversIn([folder, ...foldersAbove(folder)].filter((above) => !outside.includes(above)))
  const instructions = outside.flatMap((above) => {
    const inner =
      join(above, ".claude") === global ? [] : [".claude/CLAUDE.md", ".claude/AGENTS.md", ".claude/rules/**"]
    return ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ...inner].map((name) => asGlob(join(above, sep)) + name)
  })
  return {
    ...(await ownMemory(root, global)),
    claudeMdExcludes: instructions,
    disabledMcpjsonServers: (await serversIn(outside)).filter((name) => !own.includes(name)),
  }
}
