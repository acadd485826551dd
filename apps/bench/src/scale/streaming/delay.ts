import assert from "node:assert/strict"
import { type Launch, startServer } from "../../processes/child.ts"
import { childScript } from "../../processes/paths.ts"
import { hostBesidePeers } from "../../subjects/install.ts"
import type { ScaleBenchmark, ScaleResult } from "../benchmark.ts"
import { type Served, scratchFolder, serve } from "../heddle.ts"
import { count, inTurn, quantile, within } from "../ratios.ts"
import { heldConfig, startHeldModel } from "./model.ts"
import { type Route, throughDurableStreams, throughHeddle, throughRelay } from "./routes.ts"
import { DELTAS_A_SECOND, openStreams, type Streams } from "./streams.ts"

/** Another server for the same load. Heddle's p99 may be so many `times` its own. */
interface Rival {
  readonly name: string
  readonly times: number
  readonly args: Launch["args"]
  readonly route: (url: string) => Route
}

const compare = async (subject: Streams, rival: Rival, home: string, quick: boolean): Promise<ScaleResult> => {
  const threads = subject.streams.length
  const { url, stop } = await startServer({ command: process.execPath, args: rival.args, home })
  try {
    const baseline = await openStreams(rival.route(url), "rival", threads)
    const rounds = (times: number, seconds: number) =>
      inTurn(
        times,
        () => subject.streamFor(seconds),
        () => baseline.streamFor(seconds),
      )
    await rounds(1, quick ? 1 : 3)
    const delays = await rounds(quick ? 1 : 3, quick ? 2 : 4)
    baseline.end()
    assert(baseline.streams.every((stream) => stream.isWhole()))

    const at = (share: number) => ({
      subject: quantile(delays.subject.flat(), share),
      baseline: quantile(delays.baseline.flat(), share),
    })
    const load = `${threads} threads streaming ${count(threads * DELTAS_A_SECOND)} deltas a second`
    const p99 = within(rival.times, `p99 delay of a delta, ${load}, against ${rival.name}`, at(0.99))
    const medians = `medians ${at(0.5).subject.toFixed(2)} and ${at(0.5).baseline.toFixed(2)} ms`
    return { ...p99, measured: `${p99.measured} (${medians})` }
  } finally {
    await stop()
  }
}

const checkStored = async (heddle: Served, { streams }: Streams): Promise<ScaleResult> => {
  let whole = 0
  for (const { threadId, sent, isWhole } of streams) {
    await heddle.call("thread.wait", { threadId })
    const { items } = await heddle.call("thread.items", { threadId })
    if (isWhole() && items.some(({ item }) => item.type === "assistant_message" && item.text === sent())) whole++
  }
  const measured = `${whole} of ${streams.length}`
  assert.equal(whole, streams.length, `only ${measured} replies were received and stored whole`)
  return { name: "replies that were received and stored whole", measured, target: "nothing lost", met: true }
}

export const deltaDelay: ScaleBenchmark = {
  name: "delta-delay",
  run: async ({ quick, peers }) => {
    using model = await startHeldModel()
    await using data = await scratchFolder()
    await using heddle = await serve(data.path, heldConfig(model))
    const subject = await openStreams(throughHeddle(heddle, model), "thread", quick ? 50 : 500)

    const rivals: Array<Rival> = [
      {
        name: "a bare ws relay",
        times: 5,
        args: [childScript("relay"), model.baseUrl],
        route: (url) => throughRelay(url, model),
      },
    ]
    if (peers) {
      const args = [hostBesidePeers("durable-streams-host.mjs")]
      rivals.push({ name: "@durable-streams/server", times: 0.5, args, route: throughDurableStreams })
    }
    const results: Array<ScaleResult> = []
    for (const rival of rivals) results.push(await compare(subject, rival, data.path, quick))
    subject.end()
    return [...results, await checkStored(heddle, subject)]
  },
}
