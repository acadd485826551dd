import { execFileSync } from "node:child_process"
import { mkdirSync, readdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const AWKWARD = [
  "../../outside",
  "..\\outside",
  "..",
  "Same",
  "same",
  "caf\u00e9",
  "cafe\u0301",
  "NUL",
  "--output=outside",
  "-D",
  ":(glob)*",
  "@{-1}.lock",
  "'); DROP TABLE events; --",
  '"a" OR b* NEAR(%_',
  "$(touch outside)",
  "__proto__",
  "constructor",
  "a:run:1",
]

const git = (cwd: string, ...args: Array<string>) =>
  execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd, encoding: "utf8" })

const foldedNames = (folder: string) => readdirSync(folder).map((name) => name.normalize("NFC").toLowerCase())

const start = async (providers = {}) => {
  const root = scratchFolder()
  const [data, dir, project] = ["data", "recordings", "project"].map((name) => join(root, "a", "b", name))
  mkdirSync(project, { recursive: true })
  const strays = () => [root, join(root, "a"), dirname(data)].flatMap((folder) => readdirSync(folder)).sort()
  const expectNoStrays = () => expect(strays()).toEqual(["a", "b", "data", "project", "recordings"])
  return { ...(await opened({ data, providers, trajectory: { dir } })), dir, project, expectNoStrays }
}

it("gives back every name as it was given, and makes a path of none", async () => {
  const providers = Object.fromEntries(
    AWKWARD.filter((text) => text !== "__proto__").map((text) => [text, { driver: "echo" }]),
  )
  const { heddle, dispatch, settled, data, dir, expectNoStrays } = await start(providers)

  for (const text of AWKWARD) {
    const instanceId = Object.hasOwn(providers, text) ? text : "echo"
    const settings = { title: text, projectId: text, modelSelection: { instanceId, model: text } }
    await dispatch({ type: "thread.create", commandId: text, threadId: text, ...settings })
    const attachment = { name: text, mimeType: `text/${text}` }
    await dispatch({
      type: "message.dispatch",
      threadId: text,
      text,
      attachments: [{ ...attachment, data: btoa("x") }],
    })
    const { thread, runs, turnItems } = await settled(text)

    expect(thread).toMatchObject({ id: text, ...settings })
    expect(runs).toMatchObject([{ status: "completed" }])
    expect(turnItems[0]).toMatchObject({ text, attachments: [attachment] })
    expect((await heddle.shell.get({ projectId: text })).threads).toMatchObject([{ id: text }])
    expect((await heddle.cost.get({ threadId: text })).total).toBeDefined()
    await expect(dispatch({ type: "thread.update", threadId: text, mcpServers: [text] })).rejects.toMatchObject({
      _tag: "McpServerNotFound",
    })
    await expect(heddle.blob.read({ id: text })).rejects.toMatchObject({ _tag: "BlobNotFound" })
  }
  const { hits } = await heddle.threads.search({ query: "'); DROP TABLE events; --" })
  expect(new Set(hits.map(({ threadId }) => threadId))).toEqual(new Set(["'); DROP TABLE events; --"]))

  await heddle.close()
  expectNoStrays()
  expect(new Set(foldedNames(join(data, "folders"))).size).toBe(AWKWARD.length)
  expect(new Set(foldedNames(dir).filter((name) => name.endsWith(".jsonl"))).size).toBe(AWKWARD.length)
})

it("lets neither a file's name nor a fork's id become an option of git", async () => {
  const { create, dispatch, send, settled, project, expectNoStrays } = await start()
  const files = ["--output=outside", "-D", ":(glob)*", "$(touch outside)", "line\nbreak"]
  for (const name of files) writeFileSync(join(project, name), name)
  for (const args of [
    ["init", "--quiet", "--initial-branch=main"],
    ["add", "."],
    ["commit", "-m", "First"],
  ])
    git(project, ...args)
  const onOption = create("source", "echo", { worktreePath: project, branch: "--output=outside" })
  await expect(onOption).rejects.toMatchObject({ field: "branch" })
  await create("source", "echo", { worktreePath: project })
  await send("source", "hello")

  const ids = ["../../outside", "--output=outside", "-D", "@{-1}.lock", "Same", "same"]
  for (const id of ids) {
    await dispatch({ type: "thread.fork", sourceThreadId: "source", targetThreadId: id, workspace: "isolated" })
    expect(readdirSync((await settled(id)).thread.worktreePath).sort()).toEqual([...files, ".git"].sort())
  }
  const branches = git(project, "for-each-ref", "--format=%(refname:short)", "refs/heads/heddle").trim().split("\n")
  expect(branches.filter((name) => /^heddle\/[a-z\d][\w-]*$/.test(name))).toHaveLength(ids.length)
  expect(git(project, "status", "--porcelain")).toBe("")
  expectNoStrays()
})
