import type { OutlineRun } from "heddle/contracts"
import { createContext, useContext } from "react"

export interface Return {
  readonly threadId: string
  readonly run: OutlineRun
}

/** What the nodes can do. React Flow renders them, so it cannot be passed down. */
export interface TreeControls {
  readonly chosen: ReadonlySet<string>
  /** Null if the family has one thread, and so nothing to compare. */
  readonly toggle: ((threadId: string) => void) | null
  readonly unfold: (stretchId: string) => void
  readonly loadEarlier: (threadId: string) => void
  readonly offerReturn: (target: Return) => void
}

export const TreeControlsContext = createContext<TreeControls | null>(null)

export const useTreeControls = (): TreeControls => {
  const controls = useContext(TreeControlsContext)
  if (controls === null) throw new Error("useTreeControls needs a TreeControlsContext above it")
  return controls
}
