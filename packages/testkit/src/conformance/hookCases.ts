import type { Run } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Bench } from "./bench.ts"
import { callsNoTools, inCommand, type Unless } from "./calls.ts"
import { type Case, type Check, demand, exchanges, received, threadWith, turn, turnAfter } from "./checks.ts"
import { promptFor } from "./model.ts"

const SECRET = promptFor("secret")
const REASON = "That holds a secret."
const HOOK = `if grep -q ${SECRET}; then echo '${REASON}' >&2; exit 2; fi`

const hasNoHooks: Unless = (_, { addPromptHook }) =>
  addPromptHook === undefined ? 'The case needs a hook, and "addPromptHook" is not given.' : null

/** Runs the check under a hook that blocks the secret, which no request to the model may then hold. */
const guarded =
  (check: Case["check"]): Case["check"] =>
  (bench) =>
    Effect.gen(function* () {
      yield* bench.addPromptHook(HOOK)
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

/** Another provider has no such hook, so its turns may hold what this one's objects to. */
const blockedHistory = (bench: Bench): Check =>
  Effect.gen(function* () {
    const thread = yield* bench.heddle.thread([promptFor("a"), SECRET])
    yield* turn(bench, thread, "b", { modelSelection: bench.selection })
    const body = JSON.stringify((yield* received(yield* turn(bench, thread, "c"))).body)
    yield* demand(body.includes(promptFor("a")), "The model was not given the history that no hook objects to.")
    const isSaid = (yield* thread.get).turnItems.some((item) => item.type === "handoff" && tellsWhy(bench, item.text))
    yield* demand(body.includes(SECRET) !== isSaid, "An item must say so if, and only if, history is withheld.")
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
  {
    name: "goes on when a hook objects to another provider's history",
    unless: hasNoHooks,
    check: (bench) => Effect.zipRight(bench.addPromptHook(HOOK), blockedHistory(bench)),
  },
]
