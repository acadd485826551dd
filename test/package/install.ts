import { execFile } from "node:child_process"
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { promisify } from "node:util"
import { root } from "../root.ts"

/** `npm run` hands its project's settings down in the environment, and a user's shell has none of them. */
const shellEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(package_|lifecycle_|config_(local_prefix|allow_scripts))/.test(name),
  ),
)

const run = async (cwd: string, [command, ...words]: ReadonlyArray<string>, env = {}) => {
  const options = { cwd, env: { ...shellEnvironment, ...env }, maxBuffer: 2 ** 26 }
  return (await promisify(execFile)(command, words, options)).stdout
}

export const versionOf = (name: string): string =>
  JSON.parse(readFileSync(join(root, "node_modules", name, "package.json"), "utf8")).version

/** Packs the checkout, with a leftover of an earlier build in the way. */
export const tarball = async (scratch: string) => {
  mkdirSync(join(root, "dist/chunks"), { recursive: true })
  writeFileSync(join(root, "dist/chunks/stale.js"), "")
  const printed = await run(root, ["npm", "pack", "--silent", "--pack-destination", scratch])
  return join(scratch, printed.trim())
}

/** A repository of the work tree as it stands, so that what is not yet committed is tested too. */
export const gitUrl = async (scratch: string) => {
  const repository = join(scratch, "repository")
  const listed = await run(root, ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])
  for (const path of listed.split("\0").filter((path) => path !== "" && existsSync(join(root, path)))) {
    cpSync(join(root, path), join(repository, path))
  }
  const git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
  for (const step of ["init -q", "add -A", "commit -q -m Snapshot"]) await run(repository, [...git, ...step.split(" ")])
  return `git+${pathToFileURL(repository)}`
}

/** better-sqlite3's install script takes the checkout's binary as it would a download, and need not compile. */
const prebuiltSqlite = async (scratch: string) => {
  const platform = `v${process.versions.modules}-${process.platform}-${process.arch}`
  const archive = join(scratch, `better-sqlite3-v${versionOf("better-sqlite3")}-node-${platform}.tar.gz`)
  await run(join(root, "node_modules/better-sqlite3"), ["tar", "-czf", archive, "build/Release/better_sqlite3.node"])
  return { npm_config_better_sqlite3_local_prebuilds: scratch }
}

/** A new project outside the checkout, which holds the files of `consumer/`. */
export const install = async (scratch: string, words: ReadonlyArray<string>, fields = {}) => {
  const project = join(scratch, "project")
  cpSync(join(root, "test/package/consumer"), project, { recursive: true })
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module", ...fields }))
  const nodeTypes = `@types/node@${versionOf("@types/node")}`
  await run(project, ["npm", "install", "--prefer-offline", nodeTypes, ...words], await prebuiltSqlite(scratch))
  return project
}
