// Bundles the `heddle` binary into dist/, the package's exports into dist/lib/, and the explorer into dist/web/.
// It skips what is up to date. With --clean, it leaves nothing of an earlier build.
import { readdir, rm } from "node:fs/promises"
import { basename, join } from "node:path"
import { build } from "esbuild"
import { buildExplorer } from "./package/explorer.mjs"
import { declared, dist, entries, root } from "./package/manifest.mjs"
import { publish } from "./package/publish.mjs"
import { allEndWith, stampOf } from "./package/stamp.mjs"

const packages = await readdir(join(root, "packages"))
const workspaces = ["apps/orchestrator", ...packages.map((name) => `packages/${name}`)]
const stamp = `// ${await stampOf(workspaces.flatMap((folder) => [`${folder}/package.json`, `${folder}/src`]))}\n`
const stamped = (text) => text + stamp

/** Effect is inside, because one bundle loads several times as fast as its modules do. */
const vendors = declared.filter((name) => !/^(effect$|@effect\/|ws$)/.test(name))

/** The binary's code as one function, which its launcher compiles and calls. */
const program = {
  entryPoints: ["apps/orchestrator/src/main.ts"],
  entryNames: "chunks/program-[hash]",
  outdir: dist,
  format: "cjs",
  splitting: false,
  external: vendors,
  // Its main file hides its imports from a bundler.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  banner: { js: '(function (require, importVendor, launcherUrl) { "use strict";' },
  footer: { js: "})" },
  define: { "import.meta.url": "launcherUrl" },
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
}

const launcherOf = (programFile) => ({
  entryPoints: { heddle: "apps/orchestrator/src/launch/launcher.ts" },
  outdir: dist,
  define: { PROGRAM: JSON.stringify(`chunks/${basename(programFile)}`) },
})

/** A script cannot `import()`, so the launcher does that for it. */
const importingThroughLauncher = (text) =>
  text.replace(/\bimport\(\s*(?="([^"]+)"\s*\))/g, (call, name) => (name.startsWith("node:") ? call : "importVendor("))

/** Effect is outside, so that it is the user's own. The exports share chunks, so that each class exists once. */
const library = {
  entryPoints: entries,
  outdir: join(dist, "lib"),
  external: declared,
}

const bundle = async (options, edit) => {
  const built = await build({
    absWorkingDir: root,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    logLevel: "warning",
    write: false,
    ...options,
  })
  const files = built.outputFiles.map(({ path, text }) => ({ path, contents: edit(text) }))
  await publish(files, join(options.outdir, "chunks"))
  return files
}

const bundleBinary = async () => {
  if (await allEndWith([join(dist, "heddle.js")], stamp)) return
  const [{ path }] = await bundle(program, importingThroughLauncher)
  await bundle(launcherOf(path), stamped)
}

const bundleLibrary = async () => {
  const files = Object.keys(entries).map((name) => join(library.outdir, `${name}.js`))
  if (!(await allEndWith(files, stamp))) await bundle(library, stamped)
}

const report = (error) => {
  // esbuild has already printed the errors of a failed build.
  if (error.errors === undefined) throw error
  process.exitCode = 1
}

if (process.argv.includes("--clean")) await rm(dist, { recursive: true, force: true })
await Promise.all([bundleBinary().catch(report), bundleLibrary().catch(report)])
await buildExplorer().catch((error) => {
  // Thrown as it is, Rollup's error would bury its cause under a list of every module.
  console.error(`The explorer could not be built: ${error.message}`)
  process.exitCode = 1
})
