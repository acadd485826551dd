import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { expect, it } from "vitest"
import { shellIn } from "../../../../packages/core/test/rollback/project.ts"
import { type Explorer, startExplorer } from "./harness.ts"

const textOf = (folder: string, path: string) =>
  existsSync(join(folder, path)) ? readFileSync(join(folder, path), "utf8") : null

const messagesOf = async ({ heddle }: Explorer, threadId: string) =>
  (await heddle.thread.items({ threadId })).items.flatMap(({ item }) => (item.type === "user_message" ? [item] : []))

const promptsOf = async (explorer: Explorer, threadId: string) =>
  (await messagesOf(explorer, threadId)).map(({ text }) => text)

const button = (scope: Pick<Page, "getByRole">, name: string) => scope.getByRole("button", { name, exact: true })

const onTurn = async (page: Page, turn: string, action: string) => {
  const footer = page.getByRole("group", { name: turn, exact: true })
  await footer.hover()
  await button(footer, action).click()
  return page.getByRole("dialog")
}

const openThreadOf = (page: Page) => new URLSearchParams(new URL(page.url()).hash.slice(1)).get("thread") ?? ""

it("rolls back files after a preview, undoes that after a reload, and forces only when told to", async () => {
  const explorer = await startExplorer()
  const { folder } = explorer
  await explorer.thread("t", ["!write a.txt one", "!shell echo two > a.txt; echo new > b.txt"])
  const page = await explorer.open({ route: { view: "conversation", threadId: "t" } })
  const files = () => [textOf(folder, "a.txt"), textOf(folder, "b.txt")]
  const secondTurn = page.getByRole("group", { name: "Turn 2" })

  const dialog = await onTurn(page, "Turn 1", "Roll back")
  const listed = dialog.getByRole("list", { name: "Files that change" }).getByRole("listitem")
  await expect.poll(() => listed.allTextContents()).toEqual(["a.txt changes", "b.txt is removed"])
  await button(dialog, "Show the diff").click()
  await dialog.getByRole("cell", { name: /one/ }).waitFor()
  expect(files()).toEqual(["two\n", "new\n"])
  await button(dialog, "Roll back").click()
  await page.getByText("Rolled back the conversation and its files.").waitFor()
  expect(files()).toEqual(["one\n", null])

  await page.reload()
  await button(page, "Undo").click()
  await secondTurn.waitFor()
  await button(page, "Undo").waitFor({ state: "detached" })
  expect(files()).toEqual(["two\n", "new\n"])

  writeFileSync(join(folder, "a.txt"), "mine\n")
  await onTurn(page, "Turn 2", "Roll back")
  await dialog.getByRole("list", { name: "Conflicts" }).getByText("a.txt").waitFor()
  expect(await button(dialog, "Roll back").isDisabled()).toBe(true)
  await dialog.getByLabel("Conversation only").check()
  await button(dialog, "Roll back").click()
  await page.getByText("Rolled back the conversation.").waitFor()
  await button(page, "Undo").click()
  await secondTurn.waitFor()
  expect(files()).toEqual(["mine\n", "new\n"])

  await onTurn(page, "Turn 2", "Roll back")
  await dialog.getByLabel("Overwrite anyway").check()
  await button(dialog, "Roll back").click()
  await button(page, "Bring back 1 overwritten file").waitFor()
  expect(files()).toEqual(["one\n", null])
  await button(page, "Bring back 1 overwritten file").click()
  await expect.poll(files).toEqual(["mine\n", null])
})

it("forks from a turn, and retries an edited turn in place and in a fork", async () => {
  const explorer = await startExplorer()
  const { dispatch, heddle } = explorer
  await explorer.thread("t")
  const attachments = [{ name: "notes.txt", mimeType: "text/plain", data: btoa("notes") }]
  await dispatch({ type: "message.dispatch", threadId: "t", text: "alpha", attachments })
  await explorer.send("t", "!write a.txt one")
  const page = await explorer.open({ route: { view: "conversation", threadId: "t" } })

  const dialog = await onTurn(page, "Turn 2", "Edit and retry")
  await dialog.getByLabel("Edited message").fill("!write b.txt two")
  await dispatch({ type: "thread.archive", threadId: "t" })
  await button(dialog, "Retry").click()
  await dialog.getByRole("alert").getByText("archived").waitFor()
  await dispatch({ type: "thread.unarchive", threadId: "t" })
  await page.reload()
  await onTurn(page, "Turn 2", "Edit and retry")
  expect(await dialog.getByLabel("Edited message").inputValue()).toBe("!write b.txt two")
  await button(dialog, "Retry").click()
  await page.getByRole("group", { name: "Turn 3" }).waitFor()
  expect(await promptsOf(explorer, "t")).toEqual(["alpha", "!write b.txt two"])
  expect([textOf(explorer.folder, "a.txt"), textOf(explorer.folder, "b.txt")]).toEqual([null, "two\n"])

  await onTurn(page, "Turn 1", "Fork from here")
  await dialog.getByLabel("Title").fill("Another way")
  await dialog.getByLabel("Provider").selectOption("echo")
  await dialog.getByLabel("Isolated folder").check()
  await button(dialog, "Fork").click()
  await page.getByRole("group", { name: "Turn 1, inherited" }).waitFor()
  const { thread: fork } = await heddle.thread.get({ threadId: openThreadOf(page) })
  expect(fork).toMatchObject({ title: "Another way", modelSelection: { instanceId: "echo" }, headRunId: "t:run:1" })
  expect([textOf(fork.worktreePath, "README.md"), textOf(fork.worktreePath, "b.txt")]).toEqual(["# Project\n", null])

  await onTurn(page, "Turn 1, inherited", "Edit and retry")
  await dialog.getByLabel("Edited message").fill("omega")
  await dialog.getByLabel("In a new fork").check()
  await button(dialog, "Retry").click()
  await expect.poll(() => openThreadOf(page)).not.toBe(fork.id)
  const [message, ...others] = await messagesOf(explorer, openThreadOf(page))
  expect([message.text, message.attachments[0].name, others]).toEqual(["omega", "notes.txt", []])
  expect((await heddle.blob.read({ id: message.attachments[0].blobId })).data).toBe(btoa("notes"))
  expect(await promptsOf(explorer, fork.id)).toEqual(["alpha"])
})

it("draws a family live, compares two forks, merges one, and returns to a rolled-back turn", async () => {
  const explorer = await startExplorer()
  const { dispatch, folder } = explorer
  await explorer.thread("t", ["alpha", "detour"], { title: "Trunk" })
  await dispatch({ type: "checkpoint.rollback", threadId: "t", checkpointId: "t:checkpoint:1" })
  const page = await explorer.open({ route: { view: "tree", threadId: "t" } })
  const tree = page.getByRole("region", { name: "Tree" })
  await tree.getByRole("button", { name: /detour.*rolled back/ }).waitFor()

  for (const title of ["left", "right"]) {
    await dispatch({ type: "thread.fork", sourceThreadId: "t", targetThreadId: title, title, workspace: "isolated" })
    await explorer.send(title, `!write a.txt from the ${title}`)
    await tree.getByRole("link", { name: new RegExp(`from the ${title}.*completed`) }).waitFor()
    await button(tree, "Show the whole tree").click()
    await tree.getByLabel(`Compare ${title}`).check()
  }
  await button(tree, "Compare 2 threads").click()
  const [left, right] = ["left", "right"].map((name) => page.getByRole("article", { name }))
  await left.getByRole("cell", { name: "from the left" }).waitFor()
  await right.getByRole("cell", { name: "from the right" }).waitFor()
  await right.getByText("done", { exact: true }).waitFor()
  expect(await right.getByRole("definition").first().textContent()).toMatch(/^\$0\.\d*[1-9]/)

  const dialog = page.getByRole("dialog")
  await button(left, "Merge back").click()
  await button(dialog, "Merge").click()
  await left.getByText("Merged into").waitFor()
  await button(right, "Merge back").click()
  await button(dialog, "Merge").click()
  await dialog.getByRole("list", { name: "Conflicts" }).getByText("a.txt: both added it").waitFor()
  await dialog.getByLabel("Conversation only").check()
  await button(dialog, "Merge").click()
  await right.getByText("Merged into").waitFor()
  expect(textOf(folder, "a.txt")).toBe("from the left\n")
  const outline = await explorer.heddle.thread.outline({ threadId: "t" })
  expect(outline.runs.at(-1)).toMatchObject({ kind: "merge", mergedRunIds: ["left:run:1"] })

  await page.getByRole("link", { name: "Back to the tree" }).click()
  await tree.getByRole("link", { name: /Merged a fork's files/ }).waitFor()
  await tree.getByRole("button", { name: /detour/ }).press("Enter")
  await button(dialog, "Return").click()
  await page.getByText("re: detour").waitFor()
  expect(textOf(folder, "a.txt")).toBeNull()

  await dispatch({ type: "thread.delete", threadId: "t" })
  await explorer.go(page, { view: "tree", threadId: "left" })
  await tree.getByRole("link", { name: /alpha/ }).waitFor()
  await tree.getByRole("link", { name: /from the right/ }).press("Enter")
  await expect.poll(() => openThreadOf(page)).toBe("right")
})

it("folds a long thread's tree, and loads its earlier turns by pages", async () => {
  const { binary, dispatch, open } = await startExplorer()
  const steps = Array.from({ length: 450 }, (_, index) => [
    { step_id: 2 * index + 1, source: "user", message: `Question ${index + 1}` },
    { step_id: 2 * index + 2, source: "agent", message: "Answer" },
  ]).flat()
  const path = join(binary.home, "long.json")
  writeFileSync(path, JSON.stringify({ schema_version: "ATIF-v1.8", agent: { name: "long", version: "1" }, steps }))
  await dispatch({ type: "thread.import", threadId: "long", path, modelSelection: { instanceId: "echo" } })
  const page = await open({ route: { view: "tree", threadId: "long" } })
  const turns = page.getByRole("region", { name: "Tree" }).getByRole("link", { name: /^Question.*completed/ })

  await button(page, "250 earlier turns").click()
  await button(page, "50 earlier turns").click()
  await button(page, "447 more turns").waitFor()
  expect(await turns.count()).toBe(3)
  await button(page, "447 more turns").click()
  await expect.poll(() => turns.count()).toBe(23)

  // It is far above the view, which follows the keyboard's focus.
  await button(page, "427 more turns").press("Shift+Tab")
  await expect.poll(async () => (await turns.first().boundingBox())?.y).toBeGreaterThan(0)
  await page.keyboard.press("Enter")
  await page.getByRole("group", { name: "Turn 1", exact: true }).waitFor()
})

it("names a commit that a rollback would leave, and takes it back if told to", async () => {
  const explorer = await startExplorer()
  const sh = (script: string) => shellIn(explorer.folder, script)
  sh("git init -q -b main; git config user.name Test; git config user.email test@example.invalid")
  sh("git add -A; git commit -qm start")
  await explorer.thread("t", ["look", "!shell echo one > a.txt; git add a.txt; git commit -qm marmalade"])
  const page = await explorer.open({ route: { view: "conversation", threadId: "t" } })

  const dialog = await onTurn(page, "Turn 1", "Roll back")
  const leftAlone = dialog.getByRole("list", { name: "Left alone" })
  await leftAlone.getByText("marmalade").waitFor()
  await dialog.getByLabel("Move the git branch back too").check()
  await leftAlone.waitFor({ state: "detached" })
  await button(dialog, "Roll back").click()
  await page.getByText("Rolled back the conversation and its files.").waitFor()
  expect(sh("git log --format=%s; git status --porcelain")).toBe("start")
})
