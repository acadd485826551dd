import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join, relative } from "node:path"
import { expect, it } from "vitest"
import { root } from "../root.ts"
import { testsIn, workspaces } from "./files.ts"

const read = (path: string) => readFileSync(join(root, path), "utf8")

const scriptsOf = (folder: string): Record<string, string> =>
  JSON.parse(read(join(folder, "package.json"))).scripts ?? {}

/** The command of a script of the root, or those that turbo runs for it. */
const commandsOf = (name: string): ReadonlyArray<string> => {
  const command = scriptsOf(".")[name]
  const tasks = /turbo run ([\w: ]+)/.exec(command)?.[1].trim().split(" ")
  if (tasks === undefined) return [command]
  return [".", ...workspaces].flatMap((folder) => tasks.flatMap((task) => scriptsOf(folder)[task] ?? []))
}

const valuesOf = (flag: string, command: string) =>
  [...command.matchAll(new RegExp(`${flag} (\\S+)`, "g"))].map(([, value]) => value)

const configOf = (command: string) => valuesOf("--config", command)[0] ?? "vitest.config.ts"

const filesOf = (config: string): ReadonlyArray<{ file: string; projectName?: string }> => {
  const words = ["list", "--filesOnly", "--config", config, "--json"]
  return JSON.parse(execFileSync(join(root, "node_modules/.bin/vitest"), words, { cwd: root, encoding: "utf8" }))
}

it("runs every test file in CI", () => {
  const scripts = [...read(".ci/run").matchAll(/^npm (?:run )?(test\S*)$/gm)].map(([, name]) => name)
  const commands = scripts.flatMap(commandsOf).filter((command) => command.includes("vitest run"))
  const run = [...new Set(commands.map(configOf))].flatMap((config) => {
    const chosen = commands.filter((each) => configOf(each) === config).map((each) => valuesOf("--project", each))
    return filesOf(config)
      .filter(({ projectName = "" }) => chosen.some((names) => names.length === 0 || names.includes(projectName)))
      .map(({ file }) => relative(root, file))
  })

  const written = ["test", "scripts", ...workspaces].flatMap(testsIn)
  expect(written).toContain("test/repository/commands.test.ts")
  expect(written.filter((file) => !run.includes(file))).toEqual([])
})
