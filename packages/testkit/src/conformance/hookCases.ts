import { writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Run } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { TestThread } from "../harness/thread.ts"
import type { Bench } from "./bench.ts"
import { callsNoTools, inCommand, type Unless, untilFile } from "./calls.ts"
import { type Case, type Check, demand, exchanges, received, threadWith, turn, turnAfter } from "./checks.ts"
import { promptFor } from "./model.ts"

const SECRET = promptFor("secret")
const REASON = "That holds a secret."
const BLOCK = `echo '${REASON}' >&2; exit 2`

const BLOCK_SLOWLY = `touch waits; until test -e go; do sleep 0.05; done; ${BLOCK}`

const onSecret = (action: string): string => `if grep -q ${SECRET}; then ${action}; fi`

const hasNoHooks: Unless = (_, { addPromptHook }) =>
  addPromptHook === undefined ? 'The case needs a hook, and "addPromptHook" is not given.' : null

/** Runs the check under a hook that blocks the secret, which no request to the model may then hold. */
const guarded =
  (check: Case["check"], action = BLOCK): Case["check"] =>
  (bench) =>
    Effect.gen(function* () {
      yield* bench.addPromptHook(onSecret(action))
      yield* check(bench)
      const leaked = bench.model.requests.some(({ body }) => JSON.stringify(body).includes(SECRET))
      yield* demand(!leaked, "The model was given the text that the hook had blocked.")
    })

const tellsWhy = ({ hidesHookReason }: Bench, text: string): boolean => text.includes(hidesHookReason ? "hook" : REASON)

const demandBlocked = (bench: Bench, run: Run | undefined): Check =>
  demand(
    run?.error?._tag === "PromptBlocked" && tellsWhy(bench, run.error.message),
    `A blocked message should fail with PromptBlocked and the hook's reason, but is ${run?.status}. ${run?.error?.message ?? ""}`,
  )

const blockedMessage = (bench: Bench): Check =>
  Effect.gen(function* () {
    const thread = yield* threadWith(bench)
    const when = "After a blocked message"
    yield* demandBlocked(bench, yield* thread.send(SECRET))
    yield* turnAfter(bench, thread, { name: "a", history: [], when })
    yield* demandBlocked(bench, yield* thread.send(SECRET))
    yield* turnAfter(bench, thread, { name: "b", history: exchanges("a"), when })
    yield* turnAfter(bench, yield* thread.fork({ atRun: 3 }), { name: "c", history: exchanges("a"), when })
  })

const blockedSteer = (bench: Bench): Check =>
  Effect.gen(function* () {
    const thread = yield* inCommand(bench, (busy) => busy.post(SECRET, { dispatchMode: { type: "steer_active" } }))
    yield* demandBlocked(bench, (yield* thread.idle).runs[1])
    yield* turn(bench, thread, "b")
  })

/** The run is cut off while its hook has yet to answer. The next turn and a fork are then told the history from the log. */
const cutOffInHook = (by: string, cutOff: (bench: Bench, thread: TestThread) => Check<unknown>): Case => ({
  name: `gives no model a message that ${by} kept its hook from blocking`,
  unless: hasNoHooks,
  check: guarded(
    (bench) =>
      Effect.gen(function* () {
        const thread = yield* threadWith(bench, "a")
        yield* thread.post(SECRET)
        yield* untilFile(join(bench.heddle.folder, "waits"))
        yield* cutOff(bench, thread)
        writeFileSync(join(bench.heddle.folder, "go"), "")
        yield* thread.idle
        const when = "After a message that no hook has passed"
        yield* turnAfter(bench, yield* thread.fork({ atRun: 2 }), { name: "b", history: exchanges("a"), when })
        yield* turnAfter(bench, thread, { name: "c", history: exchanges("a"), when })
      }),
    BLOCK_SLOWLY,
  ),
})

const demandWithheldIfSaid = (bench: Bench, thread: TestThread, name: string): Check =>
  Effect.gen(function* () {
    const body = JSON.stringify((yield* received(yield* turn(bench, thread, name))).body)
    const isGiven = body.includes(promptFor("a")) && body.includes(promptFor("b"))
    yield* demand(isGiven, "The model was not given the history that no hook objects to.")
    const isSaid = (yield* thread.get).turnItems.some((item) => item.type === "handoff" && tellsWhy(bench, item.text))
    yield* demand(body.includes(SECRET) !== isSaid, "An item must say so if, and only if, history is withheld.")
  })

/** Another provider has no such hook, so its turns may hold what this one's objects to. */
const blockedHistory = (bench: Bench): Check =>
  Effect.gen(function* () {
    const thread = yield* bench.heddle.thread([promptFor("a"), SECRET])
    yield* turn(bench, thread, "b", { modelSelection: bench.selection })
    yield* demandWithheldIfSaid(bench, thread, "c")
  })

export const hookCases: ReadonlyArray<Case> = [
  {
    name: "fails a message that a hook blocks, and gives it to no model",
    unless: hasNoHooks,
    check: guarded(blockedMessage),
  },
  {
    name: "fails a steer that a hook blocks, and gives it to no model",
    unless: (...given) => hasNoHooks(...given) ?? callsNoTools(...given),
    check: guarded(blockedSteer),
  },
  // The provider is made anew, which may reset its settings.
  cutOffInHook("a crash", (bench) =>
    Effect.zipRight(bench.crashFor(Effect.void), bench.addPromptHook(onSecret(BLOCK))),
  ),
  cutOffInHook("an interrupt", (_, thread) => thread.interrupt),
  {
    name: "goes on when a hook objects to another provider's history",
    unless: hasNoHooks,
    check: (bench) => Effect.zipRight(bench.addPromptHook(onSecret(BLOCK)), blockedHistory(bench)),
  },
]
