import assert from "node:assert/strict"
import { join } from "node:path"
import { type Launch, startServer } from "../../processes/child.ts"
import { childScript } from "../../processes/paths.ts"
import { hostBesidePeers } from "../../subjects/install.ts"
import { noted, type ScaleBenchmark, type ScaleResult } from "../benchmark.ts"
import { type Served, scratchFolder, serve } from "../heddle.ts"
import { against, count, inTurn, quantile, within } from "../ratios.ts"
import { heldConfig, startHeldModel } from "./model.ts"
import { type Route, throughDurableStreams, throughHeddle, throughRelay } from "./routes.ts"
import { DELTAS_A_SECOND, openStreams, type Streams } from "./streams.ts"

/** Another server, in a process of its own, with as many replies open through it as through Heddle. */
const startOther = async (args: Launch["args"], home: string, route: (url: string) => Route, count: number) => {
  const { url, pid, stop } = await startServer({ command: process.execPath, args, home })
  const opened = await openStreams(route(url), `${pid}`, count)
  const close = async (): Promise<void> => {
    opened.end()
    await stop()
    assert(opened.streams.every((stream) => stream.isWhole()))
  }
  return { ...opened, [Symbol.asyncDispose]: close }
}

/** The two take the load in turn. */
const compare = async (subject: Streams, baseline: Streams, quick: boolean) => {
  const rounds = (times: number, seconds: number) =>
    inTurn(
      times,
      () => subject.streamFor(seconds),
      () => baseline.streamFor(seconds),
    )
  await rounds(1, quick ? 1 : 3)
  const delays = await rounds(quick ? 1 : 3, quick ? 2 : 4)
  const at = (share: number) => ({
    subject: quantile(delays.subject.flat(), share),
    baseline: quantile(delays.baseline.flat(), share),
  })
  const [p99, median] = [at(0.99), at(0.5)]
  const measured = `${against(p99)} (medians ${median.subject.toFixed(2)} and ${median.baseline.toFixed(2)} ms)`
  return { p99, measured }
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
    const threads = quick ? 50 : 500
    const subject = await openStreams(throughHeddle(heddle, model), "thread", threads)

    const results: Array<ScaleResult> = []
    const judge = async (times: number, name: string, baseline: Streams): Promise<void> => {
      const { p99, measured } = await compare(subject, baseline, quick)
      const load = `${threads} threads streaming ${count(threads * DELTAS_A_SECOND)} deltas a second`
      results.push({ ...within(times, `p99 delay of a delta, ${load}, against ${name}`, p99), measured })
    }
    {
      const relaying = [childScript("relay"), model.baseUrl]
      await using relay = await startOther(relaying, data.path, (url) => throughRelay(url, model), threads)
      await judge(5, "a bare ws relay", relay)

      const saving = [childScript("saving"), model.baseUrl, join(data.path, "floor.db")]
      const route = (url: string) => throughRelay(url, model, { acknowledges: true })
      await using floor = await startOther(saving, data.path, route, threads)
      results.push(noted("the same for the floor", (await compare(floor, relay, quick)).measured))
    }
    if (peers) {
      const host = [hostBesidePeers("durable-streams-host.mjs")]
      await using peer = await startOther(host, data.path, throughDurableStreams, threads)
      await judge(0.5, "@durable-streams/server", peer)
    }
    subject.end()
    return [...results, await checkStored(heddle, subject)]
  },
}
