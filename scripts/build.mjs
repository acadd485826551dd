// Bundles the `heddle` binary and `heddle/contracts` into dist/.
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import { build } from "esbuild"

const root = fileURLToPath(new URL("..", import.meta.url))
const manifest = JSON.parse(await readFile(join(root, "package.json"), "utf8"))
const binary = join(root, "dist", "heddle.js")
const chunks = join(root, "dist", "chunks")
const STALE_AFTER_MS = 60 * 60 * 1000

// Bundled CommonJS packages call `require`, which an ES module does not have.
const REQUIRE = `import { createRequire as __createRequire } from "node:module";
const require = __createRequire(import.meta.url);`

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: { heddle: "apps/orchestrator/src/main.ts", contracts: "packages/contracts/src/index.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // Vendors' SDKs import CommonJS packages late, and in a split bundle those lose their named exports.
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }),
  banner: { js: REQUIRE },
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
  logLevel: "warning",
  write: false,
}).catch((error) => {
  // esbuild has already printed the errors of a failed build.
  if (error.errors === undefined) throw error
  process.exit(1)
})

const publish = async ({ path, contents }) => {
  const draft = `${path}.${process.pid}.tmp`
  await mkdir(dirname(path), { recursive: true })
  await writeFile(draft, contents, { mode: path === binary ? 0o755 : 0o644 })
  await rename(draft, path)
}

// A running Heddle loads chunks late, and builds may overlap. So each file appears whole, the binary
// appears after its chunks, and the chunks of recent builds stay.
await Promise.all(outputFiles.filter(({ path }) => path !== binary).map(publish))
await Promise.all(outputFiles.filter(({ path }) => path === binary).map(publish))

for (const name of await readdir(chunks)) {
  const path = join(chunks, name)
  const file = await stat(path).catch(() => null)
  if (file !== null && Date.now() - file.mtimeMs > STALE_AFTER_MS) await rm(path, { force: true })
}
