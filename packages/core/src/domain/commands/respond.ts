import { InvalidRequest, type Reply, RequestClosed, RequestNotFound, type RespondToRequest } from "@heddle/contracts"
import * as Either from "effect/Either"
import { type Decision, type Events, reject } from "../decision.ts"
import type { PendingRequest, ThreadState } from "../thread.ts"
import { requestInterrupt } from "./interrupt.ts"

const invalid = (field: string, problem: string): Either.Either<never, InvalidRequest> =>
  Either.left(new InvalidRequest({ field, message: `${field}: ${problem}` }))

const replyOf = (
  { questionIds }: PendingRequest,
  { decision, answers }: RespondToRequest,
): Either.Either<Reply, InvalidRequest> => {
  if (decision !== undefined) {
    if (answers !== undefined) return invalid("answers", "give a decision or answers, not both.")
    if (questionIds !== null && decision !== "decline" && decision !== "cancel") {
      return invalid("decision", 'a question cannot be accepted. Give answers, or "decline" or "cancel".')
    }
    return Either.right({ decision })
  }
  if (questionIds === null) return invalid("decision", "this request is an approval. Give a decision.")

  const given = Object.keys(answers ?? {})
  if (answers === undefined || given.length !== questionIds.length || !given.every((id) => questionIds.includes(id))) {
    return invalid("answers", `give one list of answers for each of ${JSON.stringify(questionIds)}.`)
  }
  return Either.right({ answers })
}

/** `wasAsked` tells a request that is over from one that never existed. */
export const decideResponse = (thread: ThreadState, command: RespondToRequest, wasAsked: boolean): Decision => {
  const { threadId, requestId } = command
  const run = thread.active
  const request = run?.pendingRequests.find((pending) => pending.requestId === requestId)
  if (run === null || request === undefined) {
    const problem = wasAsked ? "has been answered or has expired" : `is not a request of thread "${threadId}"`
    const message = `requestId: "${requestId}" ${problem}. List the open ones with requests.list.`
    return reject(new (wasAsked ? RequestClosed : RequestNotFound)({ threadId, field: "requestId", message }))
  }

  return Either.map(replyOf(request, command), (response): Events => {
    const pendingRequests = run.pendingRequests.filter((pending) => pending !== request)
    return [
      { type: "request.resolved", data: { runId: run.runId, requestId, response } },
      ...(command.decision === "cancel" ? requestInterrupt({ ...run, pendingRequests }) : []),
    ]
  })
}
