import type { Removal } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Transport } from "../transport.ts"
import { startAgent } from "./agent.ts"
import { saidIn } from "./errors.ts"
import type { RemoveSessions } from "./program.ts"
import { removeEach } from "./removals.ts"

const RESOURCE_NOT_FOUND = -32002

/** By `session/delete`. An agent that does not offer it keeps its sessions, and there is nothing to try again. */
export const removeByProtocol =
  (transport: Transport): RemoveSessions =>
  (sessionIds) =>
    Effect.flatMap(startAgent(transport), (agent) =>
      removeEach(agent.deletes ? sessionIds : [], (sessionId) =>
        agent.call("session/delete", { sessionId }, Schema.Unknown).pipe(
          Effect.as<Removal>("removed"),
          Effect.catchTag("Rejected", (refusal) =>
            Effect.succeed<Removal>(
              refusal.code === RESOURCE_NOT_FOUND ? "absent" : { kept: `${agent.name} said: ${saidIn(refusal)}` },
            ),
          ),
        ),
      ),
    ).pipe(Effect.scoped)
