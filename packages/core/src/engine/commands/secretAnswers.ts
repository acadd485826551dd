import type { Ask, Command, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { fromJson } from "../../projection/tables.ts"
import { Database } from "../../store/Database.ts"
import { readRequest, readThread } from "../../store/views/threads.ts"
import { SecretAnswers, withoutSecrets } from "../SecretAnswers.ts"

/** Takes secret answers out of a command before it is decided or hashed, and keeps them for the run that waits. */
export const setSecretsAside = (command: Command): Effect.Effect<Command, StorageFailed, Database | SecretAnswers> => {
  if (command.type !== "request.respond" || command.answers === undefined) return Effect.succeed(command)
  const { threadId, requestId: id, answers } = command
  return Effect.gen(function* () {
    const [request, thread] = yield* (yield* Database).read(
      Effect.all([readRequest(threadId, id), readThread(threadId)]),
    )
    if (request === null || thread === null) return command
    const { questions = [] } = fromJson<Ask>(request.ask)
    if (!questions.some(({ isSecret }) => isSecret)) return command
    if (request.status === "pending") (yield* SecretAnswers).keep(thread.rootThreadId, { id, questions }, answers)
    return { ...command, answers: withoutSecrets(questions, answers) }
  })
}
