import { describe, it } from "@effect/vitest"
import type { Reply, RespondToRequest } from "@heddle/contracts"
import { decideResponse } from "../../src/domain/commands/respond.ts"
import type { ThreadState } from "../../src/domain/thread.ts"
import { asked, event, expired, given, interruptRequested, on, request, run, running } from "./spec.ts"

const respond =
  (fields: Partial<RespondToRequest>, wasAsked = true) =>
  (thread: ThreadState) =>
    decideResponse(thread, { type: "request.respond", ...on, requestId: request(1), ...fields }, wasAsked)

const resolved = (response: Reply) => event("request.resolved", { runId: run(1), requestId: request(1), response })

describe("request.respond to an approval", () => {
  const approvals = given(...running, asked(1), asked(2))

  it.each(["accept", "acceptForSession", "decline"] as const)("records %s for that request alone", (decision) =>
    approvals.when(respond({ decision })).gives(resolved({ decision })),
  )

  it("interrupts the run on cancel, and expires the other requests", () =>
    approvals
      .when(respond({ decision: "cancel" }))
      .gives(resolved({ decision: "cancel" }), expired(2), interruptRequested))

  it("needs a decision", () => approvals.when(respond({ answers: {} })).refuses("InvalidRequest", "decision"))

  it("refuses a second answer", () =>
    given(...running, asked(1), resolved({ decision: "accept" }))
      .when(respond({ decision: "decline" }))
      .refuses("RequestClosed", "requestId"))

  it("refuses a request that never existed", () =>
    given(...running)
      .when(respond({ decision: "accept" }, false))
      .refuses("RequestNotFound", "requestId"))
})

describe("request.respond to a question", () => {
  const questions = ["a", "b"].map((id) => ({ id, question: "Which?", options: [], multiSelect: false }))
  const question = given(...running, asked(1, { kind: "question", questions }))
  const answers = { a: ["yes"], b: [] }

  it("records the answers", () => question.when(respond({ answers })).gives(resolved({ answers })))

  it("can decline", () => question.when(respond({ decision: "decline" })).gives(resolved({ decision: "decline" })))

  it("cannot accept", () => question.when(respond({ decision: "accept" })).refuses("InvalidRequest", "decision"))

  it.each<[string, Partial<RespondToRequest>]>([
    ["no answers", {}],
    ["a missing answer", { answers: { a: [] } }],
    ["an answer to another question", { answers: { a: [], c: [] } }],
    ["answers with a decision", { answers, decision: "decline" }],
  ])("refuses %s", (_, fields) => question.when(respond(fields)).refuses("InvalidRequest", "answers"))
})
