import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { request } from "node:http"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { describe, expect, it } from "vitest"
import { installation } from "../cli/binary.ts"
import { scratchFolder } from "../config/scratch.ts"
import { bearer, startServer } from "./harness.ts"

const FILES = {
  "outside.js": "private",
  "web/index.html": "<p>page</p>",
  "web/beside.js": "private",
  "web/assets/index-a_1.js": "script",
  "web/assets/index-a_1.css": "style",
  "web/assets/icon-a_1.svg": "icon",
  "web/assets/index-a_1.js.7.tmp": "private",
}

const serveExplorer = async () => {
  const folder = scratchFolder()
  mkdirSync(join(folder, "web/assets"), { recursive: true })
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(folder, name), content)
  const explorer = join(folder, "web")
  const { port } = await startServer({ explorer })
  // Given apart from the host, a path is sent as it is written.
  const get = async (path: string, options = {}) => {
    const response = await new Promise((resolve, reject) =>
      request({ host: "127.0.0.1", port, path, agent: false, ...options }, resolve)
        .on("error", reject)
        .end(),
    )
    return { status: response.statusCode, headers: response.headers, body: await text(response) }
  }
  return { explorer, get }
}

describe("the explorer's files", () => {
  it("gives the page without a token, uncached, under a strict policy", async () => {
    const { get } = await serveExplorer()
    const page = await get("/?from=somewhere")
    expect(page).toMatchObject({
      status: 200,
      body: "<p>page</p>",
      headers: {
        "content-type": "text/html; charset=utf-8",
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
      },
    })
    const policy = page.headers["content-security-policy"]
    for (const name of ["default-src", "base-uri", "form-action", "frame-ancestors"]) {
      expect(policy.split("; ")).toContain(`${name} 'none'`)
    }
    expect(policy).not.toMatch(/unsafe|\*|data:|https?:|wss?:/)
    expect(await get("/", { method: "HEAD" })).toMatchObject({ body: "", headers: { "content-length": "11" } })
  })

  it("gives each asset its type, to be kept for good", async () => {
    const { get } = await serveExplorer()
    for (const [name, type, body] of [
      ["index-a_1.js", "text/javascript; charset=utf-8", "script"],
      ["index-a_1.css", "text/css; charset=utf-8", "style"],
      ["icon-a_1.svg", "image/svg+xml", "icon"],
    ]) {
      const headers = { "content-type": type, "cache-control": "public, max-age=31536000, immutable" }
      expect(await get(`/assets/${name}`)).toMatchObject({ status: 200, body, headers })
    }
    expect(await get("/assets/gone-b_2.js")).toMatchObject({ status: 404, headers: { "cache-control": "no-store" } })
  })

  it("gives no other file, with or without the token", async () => {
    const { get } = await serveExplorer()
    for (const path of [
      "/beside.js",
      "/../outside.js",
      "/assets/../beside.js",
      "/assets/../../outside.js",
      "/assets/%2e%2e/beside.js",
      "/assets/..%2fbeside.js",
      "/assets/..\\beside.js",
      "/assets/index-a_1.js%00.js",
      "/assets/index-a_1.js.7.tmp",
      `/assets/${"a".repeat(300)}.js`,
      "/assets/",
    ]) {
      const statuses = [(await get(path)).status, (await get(path, { headers: bearer })).status]
      expect([path, ...statuses]).toEqual([path, 401, 404])
    }
  })

  it("still refuses a foreign Host or Origin, and anything but a read", async () => {
    const { get } = await serveExplorer()
    expect((await get("/", { headers: { host: "other.example" } })).status).toBe(403)
    expect((await get("/assets/index-a_1.js", { headers: { origin: "https://other.example" } })).status).toBe(403)
    expect((await get("/", { method: "POST" })).status).toBe(401)
    expect((await get("/metrics")).status).toBe(401)
  })

  it("says so when they have not been built", async () => {
    const { get, explorer } = await serveExplorer()
    rmSync(explorer, { recursive: true })
    expect(await get("/")).toMatchObject({ status: 404, body: expect.stringContaining("npm run build") })
  })
})

describe("the binary", () => {
  const token = "made+up/token&with#signs%41"

  const serveOnce = async (words: ReadonlyArray<string>, env = {}) => {
    const server = installation({ HEDDLE_TOKEN: token, ...env }).launch("serve", "--port", "0", ...words)
    await server.saw("out", "\n")
    const [url] = /http:\/\/\S+/.exec(server.written.out)
    const page = await (await fetch(url)).text()
    const assets = [...page.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path]) => fetch(new URL(path, url)))
    const types = (await Promise.all(assets)).map(({ headers }) => headers.get("content-type").split(";")[0])
    server.child.kill("SIGTERM")
    return { url, types, ...(await server.finished) }
  }

  it("serves the built explorer, and with --link prints a link after the ready line but never in the log", async () => {
    const { url, types, out, err } = await serveOnce(["--link"])
    expect(new Set(types)).toEqual(new Set(["image/svg+xml", "text/javascript", "text/css"]))
    expect(out.split("\n")).toEqual([
      `Heddle is listening on ${url}`,
      `Open the thread explorer: ${url}/#token=${encodeURIComponent(token)}`,
      "",
    ])
    expect(err).toContain("Ready")
    expect(err).not.toMatch(/made.{1,3}up/)
  })

  it.each([
    { to: "a pipe", terminal: false, words: [], printed: false },
    { to: "a terminal", terminal: true, words: [], printed: true },
    { to: "a terminal with --no-link", terminal: true, words: ["--no-link"], printed: false },
  ])("prints the token to $to: $printed", async ({ terminal, words, printed }) => {
    const asTerminal = { NODE_OPTIONS: "--import=data:text/javascript,process.stdout.isTTY=true" }
    const { url, out, err } = await serveOnce(words, terminal ? asTerminal : {})
    expect(out).toContain(`Heddle is listening on ${url}\n`)
    expect(/made.{1,3}up/.test(out + err)).toBe(printed)
  })
})
