import { readTreeMember, runTreeOf } from "heddle/client"
import { describe, expect, it } from "vitest"
import { fold } from "../src/tree/fold.ts"
import { layOut } from "../src/tree/layout.ts"
import { member, row, turn, turns } from "./outlines.ts"

const parents = ({ nodes }: ReturnType<typeof runTreeOf>) =>
  Object.fromEntries(nodes.map((one) => [one.id, one.parentId]))

describe("the tree", () => {
  it("dims only what no thread shows, and opens a run in a thread that does", () => {
    const source = member(row("t", "t:run:1"), turns("t", 1, 3))
    const { nodes } = runTreeOf([source, member(row("f", "t:run:2", "t:run:2"), [])], "t")
    const runs = nodes.flatMap(({ content, path }) => (content.type === "run" ? [[path, content.thread.id]] : []))

    expect(runs).toEqual([
      ["current", "t"],
      ["other", "f"],
      ["left", "t"],
    ])
  })

  it("draws 10,000 turns with a few nodes, and hangs an early fork from those not loaded", () => {
    const long = { ...member(row("t", "t:run:10000"), turns("t", 9801, 10_000)), hasOlder: true }
    const graph = runTreeOf([long, member(row("f", "t:run:5", "t:run:5"), [])], "t")

    expect(parents(fold(graph, new Map()))).toEqual({
      start: null,
      "t:unloaded": "start",
      "f:head": "t:unloaded",
      "t:run:9801": "t:unloaded",
      "t:run:9801:folded": "t:run:9801",
      "t:run:9999": "t:run:9801:folded",
      "t:run:10000": "t:run:9999",
      "t:head": "t:run:10000",
    })
    expect(fold(graph, new Map([["t:run:9801", 20]])).nodes).toHaveLength(28)
    expect(parents(fold(graph, new Map([["t:run:9801", 200]])))).toEqual(parents(graph))
  })

  it("places a merge below the fork that it merges", () => {
    const merge = { ...turn("t", 2), kind: "merge" as const, mergedRunIds: ["f:run:3"] }
    const fork = member(row("f", "f:run:3", "t:run:1"), [
      { ...turn("f", 1), parentRunId: "t:run:1" },
      ...turns("f", 2, 3),
    ])
    const graph = runTreeOf([member(row("t", merge.id), [turn("t", 1), merge]), fork], "t")
    const tops = Object.fromEntries(layOut(graph, "t:head").map(({ treeNode, y }) => [treeNode.id, y]))

    expect(graph.merges).toEqual([{ fromId: "f:head", toId: "t:run:2", pending: false }])
    expect(tops["t:run:2"]).toBeGreaterThan(tops["f:head"])
  })

  it("keeps the open thread straight, and gives no two nodes one place, however the runs branch", () => {
    const own = turns("t", 1, 300).map((run, index) =>
      index < 2
        ? run
        : { ...run, parentRunId: `t:run:${index % 3 === 0 ? 1 + (((index * 7919) % 97) % index) : index}` },
    )
    const placed = layOut(runTreeOf([member(row("t", "t:run:300"), own)], "t"), "t:head")

    expect(new Set(placed.filter(({ treeNode }) => treeNode.path === "current").map(({ x }) => x)).size).toBe(1)
    expect(new Set(placed.map(({ x, y }) => `${x} ${y}`)).size).toBe(302)
  })

  it("reads one page of a long thread, one more when asked, and keeps both as the thread grows", async () => {
    let [length, reads] = [10_000, 0]
    const outline = async (input: { limit?: number | null; before?: number | null }) => {
      const end = (input.before ?? length + 1) - 1
      reads += 1
      return { runs: turns("t", end - (input.limit ?? 0) + 1, end), pendingMergeRunIds: [] }
    }
    const reading = (wanted: number) => ({
      outline,
      living: new Set(["t"]),
      wantedOf: () => wanted,
    })
    const first = await readTreeMember(reading(200), row("t", "t:run:10000"), undefined)
    const second = await readTreeMember(reading(201), first.thread, first)
    length += 1
    const third = await readTreeMember(reading(201), { ...first.thread, sequence: 2 }, second)

    expect([first.own.length, second.own.length, reads]).toEqual([200, 400, 3])
    expect(third.own).toEqual(turns("t", 9601, 10_001))
  })
})
