import { chmodSync, existsSync, linkSync, lstatSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { workspace } from "./workspace.ts"

const latin1 = Buffer.from("café au lait\n", "latin1")
const failed = (text: string) => ({ status: "failed", output: expect.stringContaining(text) })

describe("read", () => {
  it("numbers the lines, and hides their endings and the byte order mark", async () => {
    const { call } = workspace({ "a.txt": "\uFEFFone\r\n\r\nthree\r\n" })
    expect(await call("read", { path: "a.txt" })).toEqual({ status: "completed", output: "1\tone\n2\t\n3\tthree" })
  })

  it("reads a range, and says where to go on", async () => {
    const { call } = workspace({ "a.txt": "a\nb\nc\nd" })
    const { output } = await call("read", { path: "a.txt", offset: 2, limit: 2 })
    expect(output).toBe("2\tb\n3\tc\n[The file has 4 lines. Continue with offset 4.]")
    expect(await call("read", { path: "a.txt", offset: 5 })).toEqual(failed("has only 4 lines"))
  })

  it("returns a long file whole", async () => {
    const { call } = workspace({ "a.txt": "line\n".repeat(100_000) })
    expect((await call("read", { path: "a.txt" })).output.split("\n")).toHaveLength(100_000)
  })

  it("says what is odd about a file", async () => {
    const { call } = workspace({ empty: "", latin1, binary: Buffer.of(1, 0, 2), "src/a": "", huge: "x".repeat(9e6) })
    expect(await call("read", { path: "empty" })).toEqual({ status: "completed", output: "[empty is empty.]" })
    expect((await call("read", { path: "latin1" })).output).toContain("not UTF-8")
    expect(await call("read", { path: "binary" })).toEqual(failed("binary file of 3 bytes"))
    expect(await call("read", { path: "src" })).toEqual(failed("is a folder"))
    expect(await call("read", { path: "huge" })).toEqual(failed("larger than 8 MB"))
    expect(await call("read", { path: "nothing" })).toEqual(failed("does not exist"))
    expect(await call("read", { path: "empty/a" })).toEqual(failed("a file where a folder should be"))
  })
})

describe("write", () => {
  it("creates a file and its folders, and reports the diff", async () => {
    const { call, text, path } = workspace()
    expect(await call("write", { path: path("a/b/c.txt"), content: "hi\n" })).toEqual({
      status: "completed",
      output: expect.stringContaining("Created"),
      changes: [{ path: "a/b/c.txt", kind: "added", diff: "@@ -0,0 +1,1 @@\n+hi\n" }],
    })
    expect(text("a/b/c.txt")).toBe("hi\n")
    expect(readdirSync(path("a/b"))).toEqual(["c.txt"])
  })

  it("creates an empty file, and reports no change for the same content again", async () => {
    const { call } = workspace()
    expect((await call("write", { path: "a", content: "" })).changes).toEqual([{ path: "a", kind: "added", diff: "" }])
    expect(await call("write", { path: "a", content: "" })).toEqual({
      status: "completed",
      output: "a already has this content.",
    })
  })

  it("keeps a file's mode, and a link to it", async () => {
    const { call, path, link, text } = workspace({ "run.sh": "old" })
    chmodSync(path("run.sh"), 0o775)
    link("alias", "run.sh")
    const { changes } = await call("write", { path: "alias", content: "new" })
    expect(changes).toMatchObject([{ path: "run.sh", kind: "modified" }])
    expect(text("run.sh")).toBe("new")
    expect(statSync(path("run.sh")).mode & 0o777).toBe(0o775)
    expect(lstatSync(path("alias")).isSymbolicLink()).toBe(true)
  })
})

describe("edit", () => {
  it.each([
    ["takes $& as text", "a b c", "b", "$& $1 $$", "a $& $1 $$ c"],
    ["takes a pattern as text", "a.c abc", "a.c", "x", "x abc"],
    ["keeps CRLF", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"],
    ["keeps CRLF at the edges of a match", "a\r\nb\r\nc\r\n", "\nb\n", "\n", "a\r\nc\r\n"],
    ["keeps CRLF in a last line with no ending", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["keeps LF when given CRLF", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
    ["keeps mixed endings", "a\r\nb\nc\r\nd\n", "b", "b\nb", "a\r\nb\nb\nc\r\nd\n"],
    ["keeps the byte order mark", "\uFEFFa\n", "a", "b", "\uFEFFb\n"],
  ])("%s", async (_, before, oldText, newText, after) => {
    const { call, text } = workspace({ file: before })
    await call("edit", { path: "file", oldText, newText })
    expect(text("file")).toBe(after)
  })

  it("names the lines of several matches, and replaces them only when told to", async () => {
    const { call, text } = workspace({ file: "x\r\ny\r\nx\r\n" })
    const edit = { path: "file", oldText: "x", newText: "xx" }
    expect(await call("edit", edit)).toEqual(failed("occurs 2 times in file, at lines 1, 3."))
    expect((await call("edit", { ...edit, replaceAll: true })).output).toBe("Replaced 2 occurrences in file.")
    expect(text("file")).toBe("xx\r\ny\r\nxx\r\n")
  })

  it("counts overlapping matches as several", async () => {
    const { call, text } = workspace({ file: "aaa" })
    const edit = { path: "file", oldText: "aa", newText: "b" }
    expect(await call("edit", edit)).toEqual(failed("occurs 2 times"))
    await call("edit", { ...edit, replaceAll: true })
    expect(text("file")).toBe("ba")
  })

  it("says why there is nothing to replace", async () => {
    const { call } = workspace({ file: "a" })
    expect(await call("edit", { path: "file", oldText: "z", newText: "y" })).toEqual(failed("was not found"))
    expect(await call("edit", { path: "file", oldText: "a", newText: "a" })).toEqual(failed("are the same"))
    expect(await call("edit", { path: "file", oldText: "", newText: "a" })).toEqual(failed('Invalid "oldText"'))
    expect(await call("edit", { path: "other", oldText: "a", newText: "b" })).toEqual(failed("Use write"))
  })

  it.each([latin1, Buffer.from("au lait", "utf16le")])("leaves a file that is not UTF-8 alone", async (bytes) => {
    const { call, path } = workspace({ file: bytes })
    expect(await call("edit", { path: "file", oldText: "l", newText: "L" })).toEqual(failed("not UTF-8"))
    expect(readFileSync(path("file"))).toEqual(bytes)
  })
})

describe("the workspace's edge", () => {
  const inputs = { read: {}, search: {}, write: { content: "x" }, edit: { oldText: "secret", newText: "x" } }

  describe.each(Object.entries(inputs))("%s", (tool, input) => {
    it("refuses every way out", async () => {
      const { call, link, path, text } = workspace({ "../outside/a": "secret", "../project-2/a": "secret" })
      link("file", "../outside/a")
      link("folder", path("../outside"))
      link("dangling", "../outside/new")
      link("chain", "dangling")
      link("dangling-folder", "../outside/new-folder")
      const ways = ["../outside/a", path("../outside/a"), "../project-2/a", "file", "folder/a", "folder/new/a"]
      for (const way of [...ways, "dangling", "chain", "dangling-folder/a"]) {
        expect(await call(tool, { ...input, path: way }), way).toEqual(failed("outside the workspace"))
      }
      expect(readdirSync(path("../outside"))).toEqual(["a"])
      expect(text("../outside/a")).toBe("secret")
    })

    it("refuses a named pipe and a loop of links", async () => {
      const { call, fifo, link } = workspace()
      fifo("pipe")
      link("loop", "loop")
      link("dangling-loop", "missing/../dangling-loop")
      expect(await call(tool, { ...input, path: "pipe" })).toEqual(failed("not a regular file"))
      expect(await call(tool, { ...input, path: "loop" })).toEqual(failed("loop of symbolic links"))
      expect((await call(tool, { ...input, path: "dangling-loop" })).status).toBe("failed")
    })
  })

  it("allows a name that only begins with two dots, and a workspace that is itself a link", async () => {
    const real = workspace({ "..name": "here" })
    real.link("../alias", "project")
    const { call } = workspace({}, { cwd: real.path("../alias") })
    expect((await call("read", { path: "..name" })).output).toBe("1\there")
    expect((await call("read", { path: real.path("..name") })).output).toBe("1\there")
  })

  it("does not change an outside file through a hard link", async () => {
    const { call, path, text } = workspace({ "../store": "shared" })
    linkSync(path("../store"), path("a"))
    await call("write", { path: "a", content: "mine" })
    expect([text("a"), text("../store")]).toEqual(["mine", "shared"])
  })

  it("checks again after waiting for approval", async () => {
    const { call, link, path, user } = workspace(
      { "../outside/a": "", "src/a": "" },
      { runtimeMode: "approval-required" },
    )
    const swap = user("accept", () => {
      rmSync(path("src"), { recursive: true })
      link("src", "../outside")
    })
    expect(await call("write", { path: "src/new", content: "x" }, swap)).toEqual(failed("outside the workspace"))
    expect(existsSync(path("../outside/new"))).toBe(false)
  })

  it("keeps what the user wrote while it waited for approval", async () => {
    const { call, put, text, user } = workspace({ a: "one" }, { runtimeMode: "approval-required" })
    const typing = user("accept", () => put("a", "one two"))
    expect(await call("edit", { path: "a", oldText: "one", newText: "1" }, typing)).toEqual(failed("changed while"))
    expect(text("a")).toBe("one two")
  })
})
