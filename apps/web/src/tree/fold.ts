import { nodesByParent, type RunTree, type RunTreeContent, type RunTreeNode } from "heddle/client"

type Content = RunTreeContent | { readonly type: "folded"; readonly stretchId: string; readonly count: number }

/** The run tree as it is drawn. */
export type Graph = RunTree<Content>
export type TreeNode = RunTreeNode<Content>

const SHOWN_ABOVE = 1
const SHOWN_BELOW = 2
const FEWEST_FOLDED = 3

/**
 * Puts one node in place of the middle of each long stretch of plain turns. `unfolded` tells how many more
 * of a stretch to show, counted from its end.
 */
export const fold = (graph: Graph, unfolded: ReadonlyMap<string, number>): Graph => {
  const { nodes, merges } = graph
  const children = nodesByParent(graph)
  const merged = new Set(merges.flatMap(({ fromId, toId }) => [fromId, toId]))
  const isPlain = ({ id, content }: TreeNode): boolean =>
    content.type === "run" &&
    content.run.kind === "turn" &&
    !content.run.compacted &&
    !merged.has(id) &&
    children.get(id)?.length === 1

  const result = new Map(nodes.map((node) => [node.id, node]))
  const plain = new Set(nodes.filter(isPlain).map(({ id }) => id))
  for (const first of nodes.filter(({ id, parentId }) => plain.has(id) && !plain.has(parentId ?? ""))) {
    const stretch: Array<TreeNode> = []
    for (let node: TreeNode | undefined = first; node && plain.has(node.id); node = children.get(node.id)?.[0]) {
      stretch.push(node)
    }
    const end = stretch.length - SHOWN_BELOW - (unfolded.get(first.id) ?? 0)
    const [hidden, below] = [stretch.slice(SHOWN_ABOVE, Math.max(0, end)), stretch[end]]
    if (hidden[0] === undefined || below === undefined || hidden.length < FEWEST_FOLDED) continue

    const id = `${first.id}:folded`
    for (const node of hidden) result.delete(node.id)
    result.set(id, { ...hidden[0], id, content: { type: "folded", stretchId: first.id, count: hidden.length } })
    result.set(below.id, { ...below, parentId: id })
  }
  return { nodes: [...result.values()], merges }
}
