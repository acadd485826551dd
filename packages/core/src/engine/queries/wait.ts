import { type HeddleError, type Input, type ShellRow, WaitTimedOut } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { isBusy, type ThreadState } from "../../domain/thread.ts"
import { shellRowOf } from "../../projection/thread.ts"
import { Settings } from "../../Settings.ts"
import { whileHolding } from "../../shortcuts.ts"
import { Database } from "../../store/Database.ts"
import { requireThread } from "../../store/views/threads.ts"
import { Owners } from "../../thread/Owners.ts"
import { folderOf } from "../../workspace/folders.ts"
import type { Waiter, Waiters } from "./waiters.ts"

const waitTimedOut = (threadId: string, timeoutMs: number): WaitTimedOut =>
  new WaitTimedOut({
    threadId,
    field: "timeoutMs",
    message: `Thread "${threadId}" was still busy after ${timeoutMs} ms. Wait again, or see whether it needs an answer with requests.list.`,
  })

/** A thread that is in memory answers by itself, and the store is read only for one that is not. */
export const waitForThread = (
  { threadId, timeoutMs }: Input<"thread.wait">,
  waiters: Waiters,
): Effect.Effect<ShellRow, HeddleError, Database | Owners | Settings> =>
  Effect.contextWithEffect((services: Context.Context<Database | Owners | Settings>) => {
    const owners = Context.get(services, Owners)
    const { shared, hasPeers } = Context.get(services, Settings)
    let settled: ThreadState | undefined
    const rowOf = (thread: ThreadState) => Effect.succeed(shellRowOf(thread, folderOf(shared, thread)))

    const listen = () => {
      const waiter = waiters.join()
      const stop = owners.onThread(threadId, (news) => {
        if (news.type !== "commit" || isBusy(news.thread) || news.thread.deleted) return
        settled = news.thread
        waiter.wake()
      })
      return { waiter, stop }
    }

    const answer = (waiter: Waiter, current: ThreadState): Effect.Effect<ShellRow, HeddleError> => {
      if (!isBusy(current)) return rowOf(settled ?? current)
      const row = waiter.onWake(() => rowOf(settled ?? current))
      if (timeoutMs === undefined) return row
      return Effect.timeoutFail(row, { duration: timeoutMs, onTimeout: () => waitTimedOut(threadId, timeoutMs) })
    }

    return whileHolding(
      listen,
      ({ waiter }) => {
        const known = owners.inMemory(threadId)
        // Among peers, only a run that is under way here shows that no other engine has written since.
        if (known !== undefined && (hasPeers ? known.active : !known.deleted)) return answer(waiter, known)
        const stored = Context.get(services, Database).read(requireThread(threadId))
        return Effect.flatMap(stored, (current) => answer(waiter, current))
      },
      ({ waiter, stop }) => {
        stop()
        waiter.leave()
      },
    )
  })
