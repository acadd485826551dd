import { fromText, toText } from "../../../files/paths.ts"
import { listNames } from "../../names.ts"
import type { RestorePlan, RollbackFindings, RollbackOptions, RunStep } from "../../Snapshots.ts"
import type { Git } from "../../worktrees/userGit.ts"
import { filesIn } from "../compare.ts"
import { type Details, readDetails } from "../details.ts"
import { LooseObjects } from "../objects.ts"
import { headIsElsewhere, isSameLine, leftInRepository, leftStaged } from "../repository/leftAlone.ts"
import { changesRepository } from "../repository/moves.ts"
import { unpack, withScratchObjects } from "../repository/packs.ts"
import { type GitRun, planReset } from "../repository/planReset.ts"
import { type GitState, gitOf, type Refs } from "../repository/state.ts"
import { short } from "../repository/words.ts"
import { revise } from "../revise.ts"
import type { Store } from "../Store.ts"
import { EMPTY_TREE } from "../tree.ts"
import { leftOutside, type Passed } from "./leftOutside.ts"
import type { FilePlan } from "./plan.ts"

const gitRunOf = (run: RunStep, before: Details, after: Details): ReadonlyArray<GitRun> =>
  before.git && after.git && changesRepository(before.git, after.git)
    ? [{ ...run, before: before.git, after: after.git, notes: before.notes, pack: before.pack }]
    : []

/** Adds to the plan of a rollback's files what it means for the repository, and what it leaves alone. */
export const planRollback = async (
  store: Store,
  files: FilePlan,
  options: RollbackOptions,
  signal: AbortSignal,
): Promise<RestorePlan> => {
  const { plan, captured } = files
  const passed = files.steps.flatMap((step, at) => (options.steps[at] ? { ...step, run: options.steps[at] } : []))
  const objects = new LooseObjects(store.directory)
  const { git: now } = await readDetails(objects, plan.saved)
  const repository = captured.survey.repositories.get("")
  const leftOut = await leftOutside(store, files, passed, signal)
  const refused = (refusal: string): RestorePlan => ({
    ...plan,
    findings: { leftAlone: leftOut, conflicts: [], refusal },
  })
  const withFindings = async (
    git: Git,
    refs: GitState,
  ): Promise<RestorePlan & { readonly findings: RollbackFindings }> => {
    const { leftAlone, conflicts } = await findingsIn(git, refs, passed, plan)
    return { ...plan, findings: { leftAlone: [...leftAlone, ...leftOut], conflicts } }
  }

  if (repository === undefined || now === undefined) {
    if (repository !== undefined && options.reset) return refused("Git cannot read the repository.")
    return { ...plan, findings: { leftAlone: leftOut, conflicts: [] } }
  }
  if (options.reset === undefined) return withFindings(gitOf(repository, signal), now)
  const { git: checkpoint = passed.at(-1)?.to.git } = await readDetails(objects, options.reset.checkpoint ?? EMPTY_TREE)
  if (checkpoint === undefined) {
    return refused("The checkpoint does not say where HEAD was. It is older than the repository, or than this release.")
  }

  const runs: Array<GitRun> = []
  for (const run of options.reset.runs) {
    runs.push(...gitRunOf(run, await readDetails(objects, run.from), await readDetails(objects, run.to)))
  }
  return withScratchObjects(store, repository, signal, async (git) => {
    await unpack(
      store,
      git,
      runs.flatMap(({ pack }) => pack ?? []),
      signal,
    )
    const planned = await planReset({
      root: captured.root,
      repository,
      git,
      now,
      checkpoint,
      arrival: passed.at(-1)?.to.git,
      runs,
      passed: new Set(passed.map(({ run }) => run.runId)),
      written: plan.files.map(({ path }) => fromText(path)),
      signal,
    })
    if ("refusal" in planned) return refused(planned.refusal)
    const { refs, reset, takenBack } = planned
    const result = await withFindings(git, { ...refs, staged: [] })
    if (reset === undefined) return result
    const head = ({ commit, branch }: Refs) => ({ commit, branch })
    return {
      ...result,
      target: await revise(store, plan.target, { details: { reset } }),
      findings: { ...result.findings, reset: { from: head(now), to: head(refs), takenBack } },
    }
  })
}

/** `refs` is the repository as the rollback leaves it. */
const findingsIn = async (
  git: Git,
  refs: GitState,
  passed: ReadonlyArray<Passed>,
  plan: RestorePlan,
): Promise<RollbackFindings> => {
  const runs = passed.flatMap(({ run, from, to }) => (run.redo ? gitRunOf(run, from, to) : gitRunOf(run, to, from)))
  const leftAlone = [...(await leftInRepository(git, refs, runs))]
  const conflicts: Array<RollbackFindings["conflicts"][number]> = []
  const written = plan.files.map(({ path }) => path)
  leftAlone.push(...leftStaged(refs, runs))
  const begun = runs.find(
    ({ redo, copied, after }) => !redo && !copied && refs.underWay && after.underWay === refs.underWay,
  )
  if (begun !== undefined) {
    leftAlone.push({ kind: "repository", detail: `a ${refs.underWay} is under way`, runId: begun.runId })
    const reason = `A ${refs.underWay} that a run left is under way, and would go on without ${listNames(written)}. Abort it first.`
    if (written.length > 0) conflicts.push({ paths: written, reason })
  }
  const last = passed.findLast(({ run, to }) => !run.copied && to.git !== undefined)
  const checkpoint: GitState | undefined = last?.to.git
  if (last === undefined || checkpoint === undefined) return { leftAlone, conflicts }

  if (refs.branch !== checkpoint.branch) {
    const detail = headIsElsewhere(refs, checkpoint)
    leftAlone.push({ kind: "branch", detail, runId: last.run.redo ? null : last.run.runId })
    if (written.length > 0 && !(await isSameLine(git, refs, checkpoint))) {
      conflicts.push({
        paths: written,
        reason: `${detail}, so ${listNames(written)} would be written on the wrong one. Switch back first.`,
      })
    }
  }
  // A stash that a run popped lives on only in the files that it changed.
  for (const step of passed.filter(({ run }) => !run.redo)) {
    const isLost = (entry: string) =>
      checkpoint.stash.includes(entry) && !step.from.git?.stash.includes(entry) && !refs.stash.includes(entry)
    const lost = step.to.git?.stash.filter(isLost).map(short) ?? []
    if (lost.length === 0) continue
    leftAlone.push(
      ...lost.map((entry) => ({ kind: "stash", detail: `${entry} was popped or dropped`, runId: step.run.runId })),
    )
    const changed = new Set(filesIn(step).map(({ path }) => toText(path)))
    const paths = written.filter((path) => changed.has(path))
    const reason = `${listNames(paths)} may hold the only copy of the stash ${lost.join(", ")}, which a run popped or dropped.`
    if (paths.length > 0) conflicts.push({ paths, reason })
  }
  return { leftAlone, conflicts }
}
