import { type CreateThread, InvalidRequest, type UpdateThread } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import { defaultLimits } from "./git/limits.ts"
import { GitFailed } from "./git/process.ts"
import { gitIn } from "./worktrees/userGit.ts"

/** Where the folder is instead, if it is not on the branch. */
const elsewhere = async (folder: string | null, branch: string, signal: AbortSignal): Promise<string | undefined> => {
  if (folder === null) return "the thread has no worktreePath"
  const git = gitIn(folder, AbortSignal.any([signal, AbortSignal.timeout(defaultLimits.timeoutMs)]))
  try {
    const current = (await git(["branch", "--show-current"])).toString().trim()
    if (current === branch) return undefined
    return current === "" ? `${folder} is on no branch` : `${folder} is on "${current}"`
  } catch (error) {
    return error instanceof GitFailed ? `git finds no repository at ${folder}` : `git cannot be run in ${folder}`
  }
}

const refusal = (message: string): InvalidRequest =>
  new InvalidRequest({ field: "branch", message: `branch: ${message}` })

/** Heddle never switches a person's folder itself. */
const requireOn = (folder: string | null, branch: string): Effect.Effect<void, InvalidRequest> =>
  Effect.flatMap(
    Effect.promise((signal) => elsewhere(folder, branch, signal)),
    (problem) =>
      problem === undefined
        ? Effect.void
        : refusal(
            `the thread is to work on "${branch}", but ${problem}. Switch the folder to it, or clear branch. For a new branch, use workspace "isolated".`,
          ),
  )

/** A thread that was given a `branch` starts runs on that branch only. An isolated one's only names where it began. */
export const requireBranch = ({ settings, isolation }: ThreadState): Effect.Effect<void, InvalidRequest> =>
  settings.branch === null || isolation !== null ? Effect.void : requireOn(settings.worktreePath, settings.branch)

/** Refuses a `branch` that would not hold. */
export const checkBranch = (
  thread: ThreadState | null,
  command: CreateThread | UpdateThread,
): Effect.Effect<void, InvalidRequest> => {
  const { branch, worktreePath = thread?.settings.worktreePath ?? null } = command
  if (command.type === "thread.create" && command.workspace === "isolated") return Effect.void
  if (branch === undefined) {
    // The branch that a thread has must hold in its new folder too.
    const keepsBranch = command.type === "thread.update" && !command.clear?.includes("branch")
    return thread !== null && keepsBranch && worktreePath !== thread.settings.worktreePath
      ? requireBranch({ ...thread, settings: { ...thread.settings, worktreePath } })
      : Effect.void
  }
  if (!thread?.isolation) return requireOn(worktreePath, branch)
  return branch === thread.settings.branch
    ? Effect.void
    : refusal("an isolated thread has the branch that it was made with. Switch with git, in its folder.")
}
