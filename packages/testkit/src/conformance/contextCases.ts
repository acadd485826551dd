import * as Effect from "effect/Effect"
import type { TestThread } from "../harness/thread.ts"
import { countTokens } from "../model/api/tokens.ts"
import type { ModelRequest, Script } from "../model/script.ts"
import type { Bench } from "./bench.ts"
import { type Case, type Check, demand, demandEnd, received, threadWith } from "./checks.ts"
import { promptFor, replyTo, SUMMARY } from "./model.ts"

/** About 5,000 tokens, so that a few messages outweigh an agent's own prompt. */
const FILLER = " and so on".repeat(2000)

const requestTokens = ({ body }: ModelRequest): number => countTokens([JSON.stringify(body)])

/** Says the text, and counts tokens as a real model does. */
const counting =
  (text: string): Script =>
  (request) => ({
    blocks: [{ type: "text", text }],
    usage: { input: requestTokens(request), output: countTokens([text]) },
  })

const exchange = ({ tellModel }: Bench, thread: TestThread, name: string, filler: string): Check =>
  Effect.gen(function* () {
    tellModel(counting(replyTo(name) + filler))
    yield* demandEnd(yield* thread.send(promptFor(name) + filler), "completed", `The turn ${promptFor(name)}`)
  })

/**
 * Sets `thread.context` against the request that follows it. An estimate must cover the conversation, but may leave out
 * the agent's own prompt and tools.
 */
const demandTrueContext = (bench: Bench, thread: TestThread, name: string, when: string): Check =>
  Effect.gen(function* () {
    const { used, usable, estimated } = yield* bench.heddle.api["thread.context"]({ threadId: thread.id })
    yield* exchange(bench, thread, name, "")
    const request = yield* received(bench.model.requests.at(-1))
    const sent = requestTokens(request)
    const least = estimated ? countTokens(request.messages.map(({ text }) => text)) : sent
    const margin = (tokens: number, ofEstimate: number) => (estimated ? ofEstimate : 0.05) * tokens + 500
    yield* demand(
      used >= least - margin(least, 0.35) && used <= sent + margin(sent, 0.2),
      `${when}, thread.context gave ${used} tokens, but the next request had ${sent}.`,
    )
    yield* demand(usable === null || usable > used, `${when}, thread.context gave a window of ${usable} tokens.`)
  })

export const contextCases: ReadonlyArray<Case> = [
  {
    name: "gives the size of its next request, after a compaction, a restart and a rollback too",
    unless: (_, { countsContext }) => (countsContext ? null : 'The subject does not declare "countsContext".'),
    check: (bench) =>
      Effect.gen(function* () {
        const thread = yield* threadWith(bench)
        for (const name of ["a", "b", "c"]) yield* exchange(bench, thread, name, FILLER)
        if (bench.capabilities.nativeCompaction || bench.capabilities.localCompaction) {
          bench.tellModel(counting(SUMMARY))
          yield* demandEnd(yield* thread.compact, "completed", "The compaction")
          yield* bench.restart
          yield* demandTrueContext(bench, thread, "d", "After a compaction and a restart")
        }
        yield* demandTrueContext(bench, thread, "e", "After a turn")
        yield* thread.rollback({ toRun: 2 })
        yield* demandTrueContext(bench, thread, "f", "After a rollback")
      }),
  },
]
