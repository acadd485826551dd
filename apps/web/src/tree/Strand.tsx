import { type Edge, type EdgeProps, getSmoothStepPath } from "@xyflow/react"
import type { ReactNode } from "react"
import type { Graph, TreeNode } from "./fold.ts"
import { ROW_GAP } from "./layout.ts"

type Look = TreeNode["path"] | "merge" | "pending"

export type FlowEdge = Edge<{ readonly look: Look }, "strand">

/** Lines share their first stretch, and a later one is drawn over an earlier. */
const LAYERS: ReadonlyArray<Look> = ["left", "other", "pending", "merge", "current"]

export const strandsOf = ({ nodes, merges }: Graph): Array<FlowEdge> =>
  [
    ...nodes.flatMap(({ id, parentId, path }) =>
      parentId === null ? [] : { source: parentId, target: id, look: path },
    ),
    ...merges.map(
      ({ fromId, toId, pending }) => ({ source: fromId, target: toId, look: pending ? "pending" : "merge" }) as const,
    ),
  ]
    .sort((a, b) => LAYERS.indexOf(a.look) - LAYERS.indexOf(b.look))
    .map(({ source, target, look }) => ({
      id: JSON.stringify([source, target, look]),
      type: "strand",
      source,
      target,
      data: { look },
      domAttributes: { "aria-hidden": true },
    }))

/** A branch turns just below its parent, and a merge just above its target, where it arrives off centre. */
export const Strand = ({ sourceX, sourceY, targetX, targetY, data }: EdgeProps<FlowEdge>): ReactNode => {
  const isMerge = data?.look === "merge" || data?.look === "pending"
  const endX = isMerge ? targetX + (sourceX < targetX ? -ROW_GAP : ROW_GAP) : targetX
  const centerY = isMerge ? targetY - ROW_GAP / 2 : sourceY + ROW_GAP / 2
  const [path] = getSmoothStepPath({ sourceX, sourceY, targetX: endX, targetY, centerY, offset: 0, borderRadius: 14 })
  return (
    <g className="tree-strand" data-look={data?.look}>
      <path d={path} />
      {isMerge && <circle cx={endX} cy={targetY} r={4} />}
    </g>
  )
}
