import { existsSync, readdirSync, statSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"

const SESSION_FILES: Record<string, { readonly folder: string; readonly name: RegExp }> = {
  codex: { folder: ".codex/sessions", name: /\.jsonl$/ },
  "codex-default": { folder: ".codex-default/sessions", name: /\.jsonl$/ },
  claude: { folder: ".claude/projects", name: /\.jsonl$/ },
  gemini: { folder: ".gemini/tmp", name: /\.jsonl$/ },
}

/** opencode keeps every session in one database, and does not start at all if that is corrupt. */
export const hasSessionFiles = (agentName: string): boolean => agentName in SESSION_FILES

/** Overwrites each of an agent's session files with rubbish, or cuts it off in mid-line. */
export const corruptSessions = (home: string, agentName: string, how: "overwrite" | "truncate"): void => {
  const { folder, name } = SESSION_FILES[agentName]
  const root = join(home, folder)
  const paths = existsSync(root) ? readdirSync(root, { recursive: true, encoding: "utf8" }) : []
  for (const file of paths.filter((path) => name.test(path)).map((path) => join(root, path))) {
    if (how === "overwrite") writeFileSync(file, '\0{"not a session\n')
    else truncateSync(file, Math.floor(statSync(file).size * 0.7))
  }
}
