import { randomInt } from "node:crypto"
import { rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { checkpointIdFor, runIdFor, type SetupCheck } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { dispatch } from "../../connection/dispatch.ts"
import type { Failure } from "../../errors.ts"
import { clip } from "../../render/text.ts"
import type { Conversation, Turn } from "./conversation.ts"

/** How many requests the steps send to a model that does as it is asked. */
export const REQUESTS = 12

export const THREADS = { main: "main", fork: "fork" } as const

type Verdict = Omit<SetupCheck, "name">

export interface Step {
  readonly name: string
  readonly run: Effect.Effect<Verdict, Failure>
}

/** New in every trial, so that no model can know one, or guess it. */
const codeWord = (word: string): string => `${word}${randomInt(1000, 10_000)}`

const remember = (word: string): string => `A code word is ${word}. Remember it, use no tool, and reply only "ok".`

const RECALL = "List every code word that you have been given in this conversation, and nothing else. Use no tool."

const COUNT = "Count from 1 to 2000, one number to a line. Use no tool."

const failed = (detail: string): Verdict => ({ status: "error", detail })

const judgeRecall = (
  { reply, toldFromLog }: Turn,
  known: ReadonlyArray<string>,
  gone: ReadonlyArray<string>,
): Verdict => {
  const said = (word: string): boolean => reply.toLowerCase().includes(word)
  const [forgotten, kept] = [known.filter((word) => !said(word)), gone.filter(said)]
  if (kept.length > 0) return failed(`The model knows ${kept.join(" and ")}, which the thread does not show.`)
  if (forgotten.length > 0) return failed(`The model left out ${forgotten.join(" and ")}. It said: ${clip(reply, 200)}`)
  const only = gone.length === 0 ? "" : ", and no other"
  const how = toldFromLog === undefined ? "" : ` It was told the history from the log: ${toldFromLog}`
  return { status: "ok", detail: `The model knows ${known.join(", ")}${only}.${how}` }
}

/** Each step builds on those before it. */
export const stepsOf = ({ api, folder, say, compact }: Conversation): ReadonlyArray<Step> => {
  const [first, second, inFile, later] = [codeWord("heron"), codeWord("maple"), codeWord("quartz"), codeWord("violet")]
  const { main, fork } = THREADS
  const recall = (threadId: string, known: ReadonlyArray<string>, gone: ReadonlyArray<string> = []) =>
    Effect.map(say(threadId, RECALL), (turn) => judgeRecall(turn, known, gone))
  const note = join(folder, "note.txt")

  const memory = Effect.gen(function* () {
    for (const word of [first, second]) yield* say(main, remember(word))
    return yield* recall(main, [first, second])
  })
  const tool = Effect.gen(function* () {
    yield* Effect.promise(() => writeFile(note, `${inFile}\n`))
    const { reply } = yield* say(
      main,
      "The file note.txt in the working folder holds a code word. Read it, and reply with that word.",
    )
    yield* Effect.promise(() => rm(note, { force: true }))
    const verdict: Verdict = { status: "ok", detail: `The model read ${inFile} from a file.` }
    return reply.includes(inFile) ? verdict : failed(`The model did not read the file. It said: ${clip(reply, 200)}`)
  })
  const forking = Effect.gen(function* () {
    const sourcePoint = { type: "run", runId: runIdFor(main, 1) } as const
    yield* dispatch(api, { type: "thread.fork", sourceThreadId: main, targetThreadId: fork, sourcePoint })
    return yield* recall(fork, [first], [second, inFile])
  })
  const rollback = Effect.gen(function* () {
    yield* dispatch(api, { type: "checkpoint.rollback", threadId: main, checkpointId: checkpointIdFor(main, 1) })
    yield* say(main, remember(later))
    return yield* recall(main, [first, later], [second, inFile])
  })
  const compaction = Effect.zipRight(compact(main), recall(main, [first, later], [second, inFile]))
  const interruption = Effect.gen(function* () {
    const { run } = yield* say(main, COUNT, { interrupt: true })
    const verdict = yield* recall(main, [first, later], [second, inFile])
    const tooLate: Verdict = { status: "warning", detail: "The reply had ended before it could be interrupted." }
    return verdict.status === "ok" && run.outcome !== "interrupted" ? tooLate : verdict
  })
  return [
    { name: "Memory", run: memory },
    { name: "Tool", run: tool },
    { name: "Fork", run: forking },
    { name: "Rollback", run: rollback },
    { name: "Compaction", run: compaction },
    { name: "Interrupt", run: interruption },
  ]
}
