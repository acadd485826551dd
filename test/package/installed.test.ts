import { mkdtempSync, readdirSync, readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, join } from "node:path"
import { createContext, runInContext } from "node:vm"
import { build } from "esbuild"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { outputOf, serve, TOKEN } from "../docs/programs.ts"
import { toJavaScript } from "../docs/run.ts"
import { allSamples } from "../docs/samples.ts"
import { root } from "../root.ts"
import { gitUrl, install, tarball } from "./install.ts"

const readme = allSamples().filter(({ page }) => page === "README.md")
const example = readme.find(({ code }) => code.includes('import { open } from "heddle"'))
const policy = JSON.parse(readme.find(({ code }) => code.includes('"allowScripts"')).code)

const ways = {
  "a tarball, with the README's allowScripts enforced": async (scratch) => {
    const path = await tarball(scratch)
    const allowScripts = { ...policy.allowScripts, [`file:${path}`]: false }
    return install(scratch, [path, "--strict-allow-scripts"], { allowScripts })
  },
  "a git URL, with npm's defaults": async (scratch) => install(scratch, [await gitUrl(scratch)]),
}

describe.each(Object.entries(ways))("installed from %s", (_way, installInto) => {
  let scratch: string
  let project: string
  beforeAll(async () => {
    scratch = realpathSync(mkdtempSync(join(tmpdir(), "heddle-package-")))
    project = await installInto(scratch)
  })
  afterAll(() => rmSync(scratch, { recursive: true, force: true }))

  const heddle = "node_modules/.bin/heddle"
  const read = (path: string) => readFileSync(join(project, path), "utf8")
  const filesIn = (folder: string) =>
    readdirSync(join(project, folder), { recursive: true }).filter((path) => /(\.\w+|LICENSE)$/.test(path))
  const runModule = (source: string) => {
    writeFileSync(join(project, "main.js"), toJavaScript(source))
    return outputOf(project, [process.execPath, "main.js"])
  }

  it("holds the build and the docs, with no chunk that nothing loads", () => {
    const files = filesIn("node_modules/heddle")
    const expected = [
      /^(package\.json|README\.md|LICENSE|docs\/.*\.(md|svg|png)|dist\/.*\.js|dist\/types\/.*\.d\.ts)$/,
      /^dist\/web\/(index\.html|licenses\.md|assets\/.*\.(css|svg))$/,
    ]
    const isExpected = (path: string) => expected.some((pattern) => pattern.test(path))
    expect(files.filter((path) => !isExpected(path) || /\b(test|fixtures)\b/.test(path))).toEqual([])

    const code = files.flatMap((path) => (path.endsWith(".js") ? [read(`node_modules/heddle/${path}`)] : [])).join()
    const chunks = files.filter((path) => path.includes("chunks/"))
    expect(chunks).not.toEqual([])
    expect(chunks.filter((path) => !code.includes(basename(path)))).toEqual([])
  })

  it("brings one Effect, and no agent program, workspace or test runner", () => {
    const packages = Object.keys(JSON.parse(read("package-lock.json")).packages)
    expect(packages.filter((path) => path.endsWith("/effect"))).toEqual(["node_modules/effect"])
    expect(packages.filter((path) => /codex|claude-agent|claude-code|@heddle|vitest/.test(path))).toEqual([])
  })

  it("serves the explorer, whose libraries are bundled, with their licences", async () => {
    const url = await serve(project, [heddle])
    const [, script] = /<script [^>]*src="([^"]+)"/.exec(await (await fetch(url)).text())
    expect((await fetch(new URL(script, url))).status).toBe(200)
    expect(read("node_modules/heddle/dist/web/licenses.md")).toContain("## react-dom")
    const packages = Object.keys(JSON.parse(read("package-lock.json")).packages)
    expect(packages.filter((path) => /react|vite|highlight/.test(path))).toEqual([])
  })

  it("gives the tour", async () => {
    expect((await outputOf(project, [heddle, "demo"])).out).toContain("rolled back")
  })

  it("serves its client, and says what Claude Code needs", async () => {
    const url = await serve(project, [heddle])
    const { out } = await runModule(`
      import { connect } from "heddle/client"
      const heddle = await connect(${JSON.stringify({ url, token: TOKEN })})
      console.log(JSON.stringify(await heddle.providers.list({})))
      await heddle.close()`)
    const providers = Object.fromEntries(JSON.parse(out).providers.map((entry) => [entry.instanceId, entry]))
    expect(providers.echo).toMatchObject({ available: true })
    expect(providers.claudeAgent).toMatchObject({ available: false })
    expect(JSON.stringify(providers.claudeAgent)).toContain("npm install @anthropic-ai/claude-agent-sdk")
  })

  it("says what to do when SQLite's install script did not run", async () => {
    const built = join(project, "node_modules/better-sqlite3/build")
    renameSync(built, `${built}-hidden`)
    onTestFinished(() => renameSync(`${built}-hidden`, built))
    await expect(outputOf(project, [heddle, "list", "--data", "unbuilt"])).rejects.toThrow("npm rebuild better-sqlite3")
  })

  it("runs the README's embedding example", async () => {
    expect(await runModule(example.code)).toEqual({ out: example.prints, err: "" })
  })

  it.each(["promises.ts", "effects.ts", "drivers.ts"])("runs %s", async (name) => {
    expect(await runModule(read(name))).toEqual({ out: "ok\n", err: "" })
  })

  it("loads every export from CommonJS", async () => {
    const names = Object.keys(JSON.parse(read("node_modules/heddle/package.json")).exports)
    const script = names.map((name) => `require("heddle${name.slice(1)}")`).join("\n")
    expect(await outputOf(project, [process.execPath, "--input-type=commonjs", "-e", script])).toEqual({
      out: "",
      err: "",
    })
  })

  it.each(["tsconfig.node.json", "tsconfig.bundler.json", "tsconfig.browser.json"])(
    "compiles with %s",
    async (name) => {
      const tsc = join(root, "node_modules/typescript/bin/tsc")
      expect((await outputOf(project, [process.execPath, tsc, "-p", name])).out).toBe("")
    },
  )

  it("bundles the client and the contracts for a browser", async () => {
    const { outputFiles } = await build({
      absWorkingDir: project,
      entryPoints: ["browser.ts"],
      bundle: true,
      platform: "browser",
      target: "es2022",
      globalName: "app",
      write: false,
    })
    // The globals of a page, and none of Node's.
    const page = createContext({ TextEncoder, TextDecoder, URL, AbortController, setTimeout, clearTimeout, console })
    expect(runInContext(`${outputFiles[0].text}; app.firstRun`, page)).toBe("t:run:1")
  })
})
