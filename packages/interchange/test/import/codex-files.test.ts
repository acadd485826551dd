import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { discover, FIXTURES, fileOf, filesUnder, read, scratch } from "./reading.ts"

/** A zstd frame of blocks that are stored as they are, since Node 20 cannot compress. */
const frame = (bytes: Buffer): Buffer => {
  const blocks: Array<Buffer> = [Buffer.from("28b52ffd0058", "hex")]
  for (let at = 0; at < bytes.length; at += 2000) {
    const block = bytes.subarray(at, at + 2000)
    const header = Buffer.alloc(3)
    header.writeUIntLE((block.length << 3) | Number(at + 2000 >= bytes.length), 0, 3)
    blocks.push(header, block)
  }
  return Buffer.concat(blocks)
}

const recorded = join(FIXTURES, "codex")
const homeWith = (change: (name: string, bytes: Buffer) => ReadonlyArray<readonly [string, Buffer]>) => {
  const home = scratch()
  for (const file of filesUnder(recorded)) {
    for (const [name, bytes] of change(file, readFileSync(join(recorded, file)))) fileOf(bytes, join(home, name))
  }
  return home
}
const sessionsIn = async (home: string) =>
  (await discover({ CODEX_HOME: home })).toSorted((a, b) => a.nativeId.localeCompare(b.nativeId))
const partsIn = async (home: string) =>
  Promise.all((await sessionsIn(home)).map(async ({ path, title }) => [title, (await read(path)).parts]))

describe("compressed rollouts", () => {
  it("are listed and read as the plain ones are, with their earlier turns and subagents", async () => {
    const packed = homeWith((name, bytes) => [
      [`${name}.zst`, Buffer.concat([frame(bytes.subarray(0, 5000)), frame(bytes.subarray(5000))])],
    ])
    expect(await partsIn(packed)).toEqual(await partsIn(recorded))
  })

  it("give way to a plain file of the same name", async () => {
    const both = homeWith((name, bytes) => [
      [name, bytes],
      [`${name}.zst`, frame(bytes.subarray(0, 10))],
    ])
    expect(await partsIn(both)).toEqual(await partsIn(recorded))
  })

  it("are read as far as they go if they are cut short, which is told", async () => {
    const [first] = filesUnder(recorded).sort()
    const found = await read(fileOf(frame(readFileSync(join(recorded, first))).subarray(0, -3000)))
    expect(found.prompts.length).toBeGreaterThan(1)
    expect(found.problems).toMatchObject([{ message: expect.stringContaining("damaged or cut short") }])
  })
})

it("counts a subagent that no call names", async () => {
  const unnamed = homeWith((name, bytes) => [[name, Buffer.from(bytes.toString().replaceAll("agent_id", "other"))]])
  const [[whole], [found]] = await Promise.all([sessionsIn(recorded), sessionsIn(unnamed)])
  const { tokens } = await read(whole.path)
  expect(await read(found.path)).toMatchObject({ tokens, asides: [expect.stringContaining("1 subagent")] })
})
