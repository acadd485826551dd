import * as Effect from "effect/Effect"
import { Backend } from "../connection/Backend.ts"
import { temporaryFolder } from "../connection/temporaryFolder.ts"
import { commandLine } from "../render/text.ts"
import { type CliCommand, command } from "../syntax/command.ts"
import { print, Terminal } from "../terminal/Terminal.ts"
import { compact } from "./compact.ts"
import { fork } from "./fork.ts"
import { create } from "./new.ts"
import { rollback } from "./rollback.ts"
import { send } from "./send.ts"
import { tree } from "./tree.ts"

type Step = readonly [CliCommand, ...words: ReadonlyArray<string>]

const TOUR: ReadonlyArray<readonly [narration: string, ...steps: ReadonlyArray<Step>]> = [
  [
    "Start a thread. `echo` is no model: it says how much history it was given.",
    [create, "--id", "main", "--provider", "echo"],
    [send, "main", "Design a cache"],
    [send, "main", "Keep it in memory"],
  ],
  [
    "Fork after the first turn. The fork's model never sees the second.",
    [fork, "main", "1", "--id", "redis"],
    [send, "redis", "Keep it in Redis"],
  ],
  [
    "Roll the source back and try something else. The fork is not affected.",
    [rollback, "main", "1"],
    [send, "main", "Keep it on disk"],
  ],
  [
    "A rollback deletes nothing, so it can be undone, even now.",
    [rollback, "main", "2"],
    [send, "main", "Add an expiry"],
  ],
  [
    "Compact the model's context. The thread keeps every message.",
    [compact, "main"],
    [send, "main", "Write the tests"],
  ],
  ["All of it is one tree. The arrows show where each thread stands.", [tree, "main"]],
]

export const demo = command({ name: "demo", summary: "Take a tour in a temporary store, with no key" }, {}, () =>
  Effect.gen(function* () {
    const { embeddedApi } = yield* Effect.promise(() => import("../connection/embedded.ts"))
    const { echoProvider } = yield* Effect.promise(() => import("@heddle/providers/echo"))
    const api = yield* embeddedApi(yield* temporaryFolder, [echoProvider])
    const terminal = yield* Terminal

    for (const [narration, ...steps] of TOUR) {
      yield* print((look) => [look.yellow(`# ${narration}`)])
      for (const [{ name, run }, ...words] of steps) {
        yield* print((look) => [look.bold(`$ ${commandLine([name, ...words])}`)])
        yield* run(words).pipe(
          Effect.provideService(Backend, { connect: () => Effect.succeed({ api, shared: false }) }),
          // The tour is one document, also in a pager.
          Effect.provideService(Terminal, { ...terminal, err: terminal.out }),
        )
      }
      yield* print(() => [""])
    }
    yield* print(() => ["Your own threads were not touched. `heddle doctor` shows which real agents are ready."])
  }),
)
