import { headNodeIdOf, type LiveThread, runTreeOf } from "heddle/client"
import type { ShellRow } from "heddle/contracts"
import { type ReactNode, useMemo, useState } from "react"
import { Failure } from "../controls/Failure.tsx"
import { useLivePart } from "../session/heddle.ts"
import { Canvas } from "./Canvas.tsx"
import { type Return, type TreeControls, TreeControlsContext } from "./controls.ts"
import { fold } from "./fold.ts"
import { ReturnDialog } from "./ReturnDialog.tsx"
import { Toolbar } from "./Toolbar.tsx"
import { useFamily } from "./useFamily.ts"
import { useMembers } from "./useMembers.ts"
import "./tree.css"

const UNFOLDED_PER_CLICK = 20

const loading = <p className="placeholder">Loading the tree…</p>

interface DrawingProps {
  readonly currentId: string
  readonly threads: ReadonlyArray<ShellRow>
  readonly onLoadMore: (() => void) | null
}

const Drawing = ({ currentId, threads, onLoadMore }: DrawingProps): ReactNode => {
  const { value: members, error, retry, loadEarlier } = useMembers(threads)
  const [unfolded, setUnfolded] = useState<ReadonlyMap<string, number>>(new Map())
  const [chosen, setChosen] = useState<ReadonlySet<string>>(new Set())
  const [returning, offerReturn] = useState<Return | null>(null)
  const graph = useMemo(() => members && fold(runTreeOf(members, currentId), unfolded), [members, currentId, unfolded])

  const hasForks = threads.length > 1
  const controls = useMemo<TreeControls>(() => {
    const toggle = (threadId: string): void => {
      const next = new Set(chosen)
      if (!next.delete(threadId)) next.add(threadId)
      setChosen(next)
    }
    const unfold = (id: string): void =>
      setUnfolded((before) => new Map(before).set(id, (before.get(id) ?? 0) + UNFOLDED_PER_CLICK))
    return { chosen, toggle: hasForks ? toggle : null, unfold, loadEarlier, offerReturn }
  }, [chosen, hasForks, loadEarlier])

  const returner = threads.find(({ id }) => id === returning?.threadId)
  return (
    <TreeControlsContext value={controls}>
      <Failure error={error} onRetry={retry} />
      {graph ? <Canvas graph={graph} anchorId={headNodeIdOf(currentId)} /> : error === null && loading}
      <Toolbar
        threadCount={threads.length}
        chosenIds={threads.map(({ id }) => id).filter((id) => chosen.has(id))}
        onLoadMore={onLoadMore}
      />
      {returning && returner && (
        <ReturnDialog thread={returner} run={returning.run} onClose={() => offerReturn(null)} />
      )}
    </TreeControlsContext>
  )
}

const FamilyTree = ({ current }: { readonly current: ShellRow }): ReactNode => {
  const { threads, error, retry, loadMore } = useFamily(current.lineage.rootThreadId)
  // In a large family the open thread may be beyond the first page.
  const all = threads && (threads.some(({ id }) => id === current.id) ? threads : [current, ...threads])
  return (
    <section className="tree" aria-label="Tree">
      <Failure error={error} onRetry={retry} />
      {all ? <Drawing currentId={current.id} threads={all} onLoadMore={loadMore} /> : error === null && loading}
    </section>
  )
}

export const Tree = ({ threadId, store }: { readonly threadId: string; readonly store: LiveThread }): ReactNode => {
  const thread = useLivePart(store, (state) => state.thread)
  return thread === null ? loading : <FamilyTree key={threadId} current={thread} />
}
