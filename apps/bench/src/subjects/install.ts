import { spawnSync } from "node:child_process"
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Schema from "effect/Schema"
import { root } from "../processes/paths.ts"

/** The program that `@opencode/cli` installs on this kind of machine. */
const OPENCODE = `@opencode/cli-${process.platform}-${process.arch}`

const PEERS = {
  [OPENCODE]: "2.2.5",
  "@durable-streams/server": "0.3.7",
  "@langchain/core": "1.5.1",
  "@langchain/langgraph": "1.7.5",
  "@langchain/langgraph-checkpoint": "1.2.3",
  "@langchain/langgraph-checkpoint-sqlite": "1.0.4",
  zod: "4.6.7",
}

/** Outside the workspaces, so that nobody installs a peer who does not measure it. */
export const peersFolder = join(root, "node_modules", ".cache", "heddle-bench-peers")

const Manifest = Schema.parseJson(Schema.Struct({ version: Schema.String }))

export const versionIn = (folder: string): string =>
  Schema.decodeSync(Manifest)(readFileSync(join(folder, "package.json"), "utf8")).version

export const opencodeFolder = join(peersFolder, "node_modules", OPENCODE)

/** Copies a script of this folder to where it can import the peers, and gives its path there. */
export const hostBesidePeers = (name: string): string => {
  const host = join(peersFolder, name)
  copyFileSync(join(root, "apps", "bench", "src", "subjects", name), host)
  return host
}

/** Runs one step of an install, with its output as progress. */
const step = (cwd: string, command: string, args: ReadonlyArray<string>, failure: string): void => {
  const { status } = spawnSync(command, args, { cwd, stdio: ["ignore", 2, 2] })
  if (status !== 0) throw new Error(failure)
}

/** Fills a folder anew, unless its receipt says that it holds `contents` already. */
const fillOnce = (folder: string, contents: string, fill: () => void): void => {
  const receipt = join(folder, "installed.json")
  if (existsSync(receipt) && readFileSync(receipt, "utf8") === contents) return
  rmSync(folder, { recursive: true, force: true })
  mkdirSync(folder, { recursive: true })
  fill()
  writeFileSync(receipt, contents)
}

const installPackages = (folder: string, owner: string, words: ReadonlyArray<string>): void => {
  const args = [...words, "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
  step(folder, "npm", args, `npm could not install ${owner}. Run \`npm run bench -- --install-only\` with a network.`)
  // Without its own copy it finds the project's, which is compiled. It then runs on the same SQLite as Heddle.
  rmSync(join(folder, "node_modules", "better-sqlite3"), { recursive: true, force: true })
}

/** Needs the network, unless these versions are there already. */
export const installPeers = (progress: (line: string) => void): void => {
  const manifest = JSON.stringify({ private: true, dependencies: PEERS })
  fillOnce(peersFolder, manifest, () => {
    progress(`Installing the peers into ${peersFolder}`)
    writeFileSync(join(peersFolder, "package.json"), manifest)
    installPackages(peersFolder, "the peers", ["install", "--legacy-peer-deps", "--no-package-lock"])
  })
}

const RELEASE_COMMIT = "9181080034812eaa215f3c6d1d4514b061c4fe20"

/** The released Heddle that this one is compared with. */
export const RELEASE = RELEASE_COMMIT.slice(0, 7)

/** Builds the release from the checkout's history, on the packages of its own lock file, and gives its folder. */
export const buildRelease = (checkout = root): string => {
  const folder = join(checkout, "node_modules", ".cache", `heddle-bench-${RELEASE}`)
  fillOnce(folder, JSON.stringify(RELEASE_COMMIT), () => {
    const archive = join(folder, "source.tar")
    const lacking = `Git cannot read commit ${RELEASE}, which the comparison builds, in ${checkout}. Use a full clone, or run \`git fetch --unshallow\`.`
    step(checkout, "git", ["archive", "--output", archive, RELEASE_COMMIT], lacking)
    step(folder, "tar", ["-xf", archive], `tar could not unpack ${archive}.`)
    rmSync(archive)
    // The development packages are mostly agent programs. The build finds this checkout's esbuild and Vite.
    installPackages(folder, `the packages of ${RELEASE}`, ["ci", "--omit=dev"])
    step(folder, process.execPath, ["scripts/build.mjs"], `Commit ${RELEASE} could not be built in ${folder}.`)
  })
  return folder
}
