/**
 * Codex reports no item for a call that the sandbox refuses, or that is interrupted as it starts, yet the
 * model sees the call. Its raw events would tell, but not in a resumed or forked thread. So the transport
 * reads the thread's rollout file, which holds the model's history, and adds a frame for each such call.
 */
import type { JsonObject } from "@heddle/contracts"
import * as Schema from "effect/Schema"
import { UNREPORTED_CALL, type UnreportedCall } from "../frames.ts"
import { followLines } from "./lines.ts"
import { TurnCalls } from "./TurnCalls.ts"

const WithId = Schema.Struct({ id: Schema.String })

const isLoaded = Schema.is(Schema.Struct({ thread: Schema.Struct({ id: Schema.String, path: Schema.String }) }))
const isOfThread = Schema.is(Schema.Struct({ threadId: Schema.String }))
const isOfItem = Schema.is(Schema.Struct({ turnId: Schema.String, item: WithId }))
const isOfTurn = Schema.is(Schema.Struct({ turn: WithId }))
const isQuestion = Schema.is(Schema.Struct({ itemId: Schema.String }))

export interface Rollouts {
  readonly sent: (frame: JsonObject) => void
  /** The frames that Codex should have sent ahead of this one. */
  readonly missingBefore: (frame: JsonObject) => ReadonlyArray<JsonObject>
}

export const followRollouts = (): Rollouts => {
  const paths = new Map<string, string>()
  const turns = new Map<string, { readonly newLines: ReturnType<typeof followLines>; readonly calls: TurnCalls }>()

  const duringTurn = (threadId: string, { method, params }: JsonObject): ReadonlyArray<JsonObject> => {
    const turn = turns.get(threadId)
    if (turn === undefined) return []
    const { newLines, calls } = turn
    const read = (until?: string) => newLines(until).flatMap((line) => calls.read(line))
    const framesFor = (turnId: string, unreported: ReadonlyArray<UnreportedCall>) =>
      unreported.map((call) => ({ method: UNREPORTED_CALL, params: { threadId, turnId, call } }))

    if (method === "item/tool/requestUserInput" && isQuestion(params)) calls.reported(params.itemId)
    if (method === "item/completed" && isOfItem(params)) calls.reported(params.item.id)
    if (method === "item/started" && isOfItem(params)) {
      calls.reported(params.item.id)
      // No further than this item: the file can be ahead of the frames, with calls whose items are still to come.
      return framesFor(params.turnId, read(JSON.stringify(params.item.id)))
    }
    if (method !== "turn/completed" || !isOfTurn(params)) return []
    turns.delete(threadId)
    return framesFor(params.turn.id, [...read(), ...calls.unanswered()])
  }

  return {
    sent: ({ method, params }) => {
      if (method !== "turn/start" || !isOfThread(params)) return
      const path = paths.get(params.threadId)
      if (path !== undefined) turns.set(params.threadId, { newLines: followLines(path), calls: new TurnCalls() })
    },
    missingBefore: (frame) => {
      if (isLoaded(frame.result)) paths.set(frame.result.thread.id, frame.result.thread.path)
      if (!isOfThread(frame.params)) return []
      const { threadId } = frame.params
      if (frame.method !== "thread/closed") return duringTurn(threadId, frame)
      paths.delete(threadId)
      turns.delete(threadId)
      return []
    },
  }
}
