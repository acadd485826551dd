import { type HeddleError, type Input, type ShellRow, WaitTimedOut } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { isBusy, type ThreadState } from "../../domain/thread.ts"
import { shellRowOf } from "../../projection/thread.ts"
import { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { requireThread } from "../../store/views/threads.ts"
import { Owners } from "../../thread/Owners.ts"
import { folderOf } from "../../workspace/folders.ts"
import { makeBell } from "./bell.ts"

export const waitTimedOut = (threadId: string, timeoutMs: number): WaitTimedOut =>
  new WaitTimedOut({
    threadId,
    field: "timeoutMs",
    message: `Thread "${threadId}" was still busy after ${timeoutMs} ms. Wait again, or see whether it needs an answer with requests.list.`,
  })

export const waitForThread = ({
  threadId,
  timeoutMs,
}: Input<"thread.wait">): Effect.Effect<ShellRow, HeddleError, Database | Owners | Settings> =>
  Effect.gen(function* () {
    const bell = yield* makeBell
    let settled: ThreadState | undefined
    const owners = yield* Owners
    yield* owners.onThread(threadId, (news) => {
      if (news.type !== "commit" || isBusy(news.thread) || news.thread.deleted) return
      settled = news.thread
      bell.ring()
    })

    // A run that is under way here will tell of its end, so the store need not be asked.
    const known = owners.inMemory(threadId)
    const current = known?.active ? known : yield* (yield* Database).read(requireThread(threadId))
    if (isBusy(current)) {
      yield* timeoutMs === undefined
        ? bell.await
        : Effect.timeoutFail(bell.await, { duration: timeoutMs, onTimeout: () => waitTimedOut(threadId, timeoutMs) })
    }
    const thread = settled ?? current
    return shellRowOf(thread, folderOf((yield* Settings).shared, thread))
  }).pipe(Effect.scoped)
