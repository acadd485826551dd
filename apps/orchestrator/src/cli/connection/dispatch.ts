import { randomBytes, randomUUID } from "node:crypto"
import { type Command, decodeInput, type HeddleApi } from "@heddle/contracts"
import * as Effect from "effect/Effect"

type Unsigned<C> = C extends Command ? Omit<C, "commandId" | "createdBy" | "creationSource"> : never

export type Intent = Unsigned<Command>

/** What was typed is outside data, so it is decoded as a server would, also when there is none. */
export const dispatch = (api: HeddleApi, intent: Intent) =>
  Effect.suspend(() =>
    decodeInput("dispatch", { ...intent, commandId: randomUUID(), createdBy: "user", creationSource: "cli" }),
  ).pipe(Effect.flatMap(api.dispatch))

/** Short enough to type. The engine refuses one that is taken. */
export const newThreadId = (): string => randomBytes(4).toString("hex")
