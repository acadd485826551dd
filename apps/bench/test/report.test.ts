import { describe, expect, it } from "vitest"
import { chart } from "../src/report/chart.ts"
import { historyTables, scaleTables } from "../src/report/tables.ts"
import { judge, TARGETS } from "../src/report/targets.ts"
import { measured } from "./measured.ts"

const judged = (name, subjects) =>
  judge(
    TARGETS.find((target) => target.name === name),
    subjects,
  )

const peers = [measured("opencode", 500), measured("langgraph", 200), measured("langgraph-delta", 100)]

describe("a verdict", () => {
  it("compares medians with the best peer, and is met at the target itself", () => {
    expect(judged("fork", [measured("heddle", 1), ...peers])).toEqual({ ratio: 100, verdict: "met" })
    expect(judged("fork", [measured("heddle", 2.5), ...peers])).toEqual({ ratio: 40, verdict: "MISSED" })
  })

  it("compares a turn with opencode alone", () => {
    expect(judged("one more turn", [measured("heddle", 25), ...peers])).toEqual({ ratio: 20, verdict: "met" })
  })

  it("compares a turn of the shortest thread with LangGraph alone", () => {
    const subjects = [measured("heddle", 900), peers[1], peers[2]]
    expect(judged("a turn of the shortest thread", subjects)).toEqual({ ratio: 1, verdict: "met" })
  })

  it("wants less memory than the best peer, not as much", () => {
    expect(judged("memory after the turns", [measured("heddle", 1), ...peers]).verdict).toBe("MISSED")
  })

  it("is never met against only some of the peers, but can be missed", () => {
    expect(judged("fork", [measured("heddle", 1)])).toEqual({ ratio: null, verdict: "not judged" })
    expect(judged("fork", [measured("heddle", 1), peers[0]])).toEqual({ ratio: 500, verdict: "not judged" })
    expect(judged("fork", [measured("heddle", 50), peers[0]])).toEqual({ ratio: 10, verdict: "MISSED" })
  })

  it("needs no peer for a size", () => {
    const verdict = (name, last) => judged(name, [measured("heddle", 1, last)]).verdict
    expect(verdict("bytes a fork adds", { forkBytes: 3999 })).toBe("met")
    expect(verdict("bytes a fork adds", { forkBytes: 4000 })).toBe("MISSED")
    expect(verdict("database bytes per byte of text", { bytesPerTextByte: 3 })).toBe("met")
    expect(verdict("database bytes per byte of text", { bytesPerTextByte: 3.01 })).toBe("MISSED")
  })
})

describe("the report", () => {
  const subjects = [measured("heddle", 2.5), ...peers]

  it("gives each figure, the ratio and the verdict in a row", () => {
    const [targets] = historyTables(subjects, true)
    expect(targets.replace(/ +/g, " ")).toContain(
      "| fork | 2.5 ms | 500 ms | 200 ms | 100 ms | 40× | 100× the best peer | MISSED |",
    )
  })

  it("gives the floor's ratio too, and does not take the floor for a peer", () => {
    const [targets] = historyTables([...subjects, measured("floor", 2)], true)
    expect(targets.replace(/ +/g, " ")).toContain("| 100 ms | 2 ms | 40× | 100× the best peer | MISSED | 50× |")
  })

  it("names the subjects that were sampled on a busy machine", () => {
    const blocks = historyTables([measured("heddle", 2.5, { disturbed: true }), ...peers], true)
    expect(blocks.filter((block) => block.includes("busy"))).toEqual([
      expect.stringContaining("while Heddle was sampled at 1,000 turns"),
    ])
  })

  it("keeps a bar in a cell from ending it", () => {
    const [table] = scaleTables([{ name: "a|b", measured: "1", target: "2", met: true }], true)
    expect(table).toContain("| a\\|b ")
  })

  it("draws a slower subject higher", () => {
    const heightAtEnd = (name) =>
      Number(new RegExp(`<g class="${name}"><polyline points="\\S+ [\\d.]+,([\\d.]+)"`).exec(chart(subjects))[1])
    expect(heightAtEnd("opencode")).toBeLessThan(heightAtEnd("heddle"))
    expect(chart(subjects)).not.toMatch(/NaN|Infinity/)
  })
})

it("does not call a scale target missed when it could not be measured", () => {
  const [table] = scaleTables([{ name: "bytes", measured: "not measured", target: "few", met: null }], false)
  expect(table).toMatch(/few +not judged$/)
})
