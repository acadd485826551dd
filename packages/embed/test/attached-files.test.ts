import { execFileSync } from "node:child_process"
import {
  appendFileSync,
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const LATIN_1 = Buffer.from("name\nZoë\n", "latin1")

const pathsIn = (messages) => messages.flatMap(({ text }) => /, at (\S+)$/.exec(text)?.[1] ?? [])

/** It replies with what is in each file that its history names. */
const reader = {
  reply: async ({ messages, settings }) =>
    pathsIn(messages)
      .map((path) => readFileSync(join(settings.cwd, path), "latin1"))
      .join("") || "nothing",
}

const prepare = async (agent = reader) => {
  const project = scratchFolder()
  const git = (line: string) =>
    `${execFileSync("git", `-c user.name=T -c user.email=t@example.invalid ${line}`.split(" "), { cwd: project })}`
  for (const line of ["init -q", "commit -q --allow-empty -m first"]) git(line)
  const world = await opened({ providers: { reader: agent } })
  await world.create("t", "reader", { worktreePath: project })
  const replyIn = ({ visibleTurnItems, runs }) => runs.at(-1).error?.message ?? visibleTurnItems.at(-1).item.text
  const attach = async (bytes = LATIN_1, name = "../Zoë's $(list).csv") => {
    const attachments = [{ name, mimeType: "text/csv", data: bytes.toString("base64") }]
    await world.dispatch({ type: "message.dispatch", threadId: "t", text: "Look", attachments })
    return replyIn(await world.settled("t"))
  }
  const ask = async (threadId: string) => replyIn(await world.send(threadId, "Again"))
  const fork = (targetThreadId: string, workspace: string) =>
    world.dispatch({ type: "thread.fork", sourceThreadId: "t", targetThreadId, workspace })
  const remove = (threadId: string) => world.dispatch({ type: "thread.delete", threadId })
  return { ...world, project, git, attach, ask, fork, remove }
}

it.each([
  ["Latin-1", LATIN_1],
  ["a PDF that happens to be ASCII", Buffer.from("%PDF-1.4\n%%EOF\n")],
  ["UTF-16", Buffer.from("name", "utf16le")],
])("gives the agent %s as a file, which is no change to git or to a checkpoint", async (_, bytes) => {
  const { attach, git, settled } = await prepare()
  expect(await attach(bytes)).toBe(bytes.toString("latin1"))
  expect(git("status --porcelain")).toBe("")
  expect((await settled("t")).checkpoints.flatMap(({ files }) => files)).toEqual([])
})

it("has the file again after a git clean, and in a fork whose source is deleted", async () => {
  const { attach, ask, git, fork, remove, project } = await prepare()
  const content = await attach()
  git("clean -fdxq")
  expect(await ask("t")).toBe(content)

  await fork("copy", "isolated")
  await remove("t")
  expect(readdirSync(project)).toEqual([".git"])
  expect(await ask("copy")).toBe(content)
  expect((await remove("copy")).kept).toBeUndefined()
})

it("removes a file with the last thread that uses it, unless it was edited", async () => {
  const { attach, ask, fork, remove, project } = await prepare()
  await attach()
  await attach(Buffer.from([0xff]), "mine.bin")
  await fork("beside", "shared")
  await ask("beside")
  const copies = () =>
    readdirSync(join(project, ".heddle-attachments"), { recursive: true }).filter((name) => /\//.test(name))
  const mine = copies().find((path) => path.endsWith("mine.bin"))
  chmodSync(join(project, ".heddle-attachments", mine), 0o600)
  writeFileSync(join(project, ".heddle-attachments", mine), "edited")

  await remove("t")
  expect(
    copies()
      .map((path) => path.split("/")[1])
      .sort(),
  ).toEqual(["__Zoë_s_list_.csv", "mine.bin"])
  await remove("beside")
  expect(copies()).toEqual([mine])
})

const onlyCopyIn = (project: string): string =>
  join(
    ".heddle-attachments",
    readdirSync(join(project, ".heddle-attachments"), { recursive: true }).find((name) => /\//.test(name)),
  )

it("has a file again that was removed, and one that is attached anew after an edit", async () => {
  const { attach, ask, project } = await prepare()
  const content = await attach()
  const copy = join(project, onlyCopyIn(project))
  rmSync(copy)
  expect(await ask("t")).toBe(content)

  chmodSync(copy, 0o600)
  writeFileSync(copy, "edited")
  expect(await attach()).toBe(content + content)
  const beside = readdirSync(dirname(copy)).map((name) => readFileSync(join(dirname(copy), name), "latin1"))
  expect(beside.sort()).toEqual(["edited", content])
})

it("names no copy as left alone by a rollback, unless the agent has edited it", async () => {
  const editor = {
    reply: async ({ messages, settings }) => {
      if (messages.at(-1).text !== "Edit") return "Seen"
      // Heddle writes its lists during a run too, when a steer brings a file.
      const root = join(settings.cwd, ".heddle-attachments")
      for (const list of readdirSync(root).filter((name) => name.startsWith(".")))
        appendFileSync(join(root, list), "\n")
      const copy = join(settings.cwd, pathsIn(messages)[0])
      chmodSync(copy, 0o600)
      writeFileSync(copy, "edited")
      return "Edited"
    },
  }
  const { attach, dispatch, send, project } = await prepare(editor)
  await attach()
  await send("t", "Edit")
  const { leftAlone } = await dispatch({ type: "checkpoint.rollback", threadId: "t", checkpointId: "t:checkpoint:0" })
  expect(leftAlone).toEqual([{ kind: "ignored", detail: onlyCopyIn(project) }])
})

it("writes through no link that the project has in that place", async () => {
  const { attach, project } = await prepare()
  const outside = scratchFolder()
  symlinkSync(outside, join(project, ".heddle-attachments"))
  expect(await attach()).toContain("is not a folder")
  expect(readdirSync(outside)).toEqual([])
})

it("puts nothing into the folder of a thread that has no such file", async () => {
  const { attach, project } = await prepare()
  expect(await attach(Buffer.from("Zoë"))).toBe("nothing")
  expect(existsSync(join(project, ".heddle-attachments"))).toBe(false)
})
