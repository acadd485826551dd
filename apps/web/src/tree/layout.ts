import { stratify } from "d3-hierarchy"
import type { Graph, TreeNode } from "./fold.ts"
import { lanesOf } from "./lanes.ts"

const CARD = { width: 232, height: 66 }
const PILL_HEIGHT = 32
export const ROW_GAP = 28
const COLUMN_GAP = 22

export interface Box {
  readonly x: number
  readonly y: number
  readonly width: number
  readonly height: number
}

export interface Placed extends Box {
  readonly treeNode: TreeNode
}

interface Slot {
  readonly id: string
  readonly parentId: string | null
  readonly path: TreeNode["path"]
  readonly treeNode?: TreeNode
}

/** Empty slots push a merge down until it is below what it merges, so that every line runs downwards. */
const slotsOf = ({ nodes, merges }: Graph): Array<Slot> => {
  const above = new Map(nodes.map(({ id, parentId }) => [id, parentId === null ? [] : [parentId]]))
  for (const { fromId, toId } of merges) above.get(toId)?.push(fromId)
  const rows = new Map<string, number>()
  const rowOf = (id: string): number => {
    if (!rows.has(id)) {
      // Set first, so that no input can make this go round in a circle.
      rows.set(id, 0)
      rows.set(id, Math.max(-1, ...(above.get(id) ?? []).map(rowOf)) + 1)
    }
    return rows.get(id) ?? 0
  }

  return nodes.flatMap((treeNode) => {
    const slots: Array<Slot> = []
    const empty = treeNode.parentId === null ? 0 : rowOf(treeNode.id) - rowOf(treeNode.parentId) - 1
    const parentId = () => slots.at(-1)?.id ?? treeNode.parentId
    const { id, path } = treeNode
    while (slots.length < empty) slots.push({ id: `${id}:${slots.length}:empty`, parentId: parentId(), path })
    return [...slots, { id, parentId: parentId(), path, treeNode }]
  })
}

/** Which child goes on straight. Among equals it is that of the oldest thread. */
const STRAIGHTEST = { current: 0, other: 1, left: 2 }

const heightOf = (treeNode: TreeNode | undefined): number =>
  treeNode?.content.type === "run" ? CARD.height : PILL_HEIGHT

/** In reading order. `anchorId` is at the origin, so that the view holds still as runs appear above it. */
export const layOut = (graph: Graph, anchorId: string): ReadonlyArray<Placed> => {
  const root = stratify<Slot>()(slotsOf(graph)).sort((a, b) => STRAIGHTEST[a.data.path] - STRAIGHTEST[b.data.path])
  const lanes = lanesOf(root)

  const heights: Array<number> = []
  for (const { depth, data } of root) heights[depth] = Math.max(heights[depth] ?? 0, heightOf(data.treeNode))
  const tops = [0]
  for (const height of heights) tops.push((tops.at(-1) ?? 0) + height + ROW_GAP)

  const anchor = root.find(({ data }) => data.id === anchorId) ?? root
  const placed: Array<Placed> = []
  root.eachBefore((node) => {
    const { treeNode } = node.data
    const x = ((lanes.get(node) ?? 0) - (lanes.get(anchor) ?? 0)) * (CARD.width + COLUMN_GAP) - CARD.width / 2
    const y = (tops[node.depth] ?? 0) - (tops[anchor.depth] ?? 0)
    if (treeNode) placed.push({ treeNode, x, y, width: CARD.width, height: heightOf(treeNode) })
  })
  return placed
}
