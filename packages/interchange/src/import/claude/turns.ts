/**
 * Finds the conversation in the tree of a session's lines.
 *
 * Claude Code follows the last line's parents, and so loses whatever a wrong, missing or second root cuts off. Here every
 * line joins a turn, and a turn follows the one before it, unless its prompt took the very place of an earlier turn.
 * Only that is a rewind.
 *
 *     q1 ─ a1 ─ q2 ─ a2        q3 has the parent of q2, so q2 and a2 were rewound
 *           ╰── q3 ─ a3
 *     ?  ─ q4 ─ a4             the parent of q4 is lost, so it follows a3, where Claude Code would not find it
 */
import type { Node, Role } from "./Tree.ts"

export interface Turn {
  readonly parent: Turn | null
  readonly children: Array<Turn>
  /** The step that its first line follows. */
  readonly above: Above
  readonly nodes: Array<Node>
}

/** A reply stands as its first line. A root that is no step stands as itself. Undefined is a parent that is lost. */
type Above = Node | null | undefined

const OPENS: ReadonlySet<Role> = new Set(["prompt", "plan", "command", "notification", "boundary"])
const TYPED: ReadonlySet<Role> = new Set(["prompt", "plan", "command"])

const stepOf = (node: Node): Node => node.reply?.[0] ?? node

/** The file's order, but with each line after its parent. A ring is cut where it is first met. */
function* parentsFirst(nodes: ReadonlyArray<Node>): Generator<Node> {
  const waiting = new Set(nodes)
  for (const node of nodes) {
    const chain = new Set<Node>()
    let next: Node["parent"] = node
    for (; typeof next === "object" && next !== null && waiting.has(next) && !chain.has(next); next = next.parent) {
      chain.add(next)
    }
    const isRing = typeof next === "object" && next !== null && chain.has(next)
    for (const line of isRing ? [node] : [...chain].reverse()) if (waiting.delete(line)) yield line
  }
}

export interface Conversation {
  /** Oldest first. The first holds whatever came before any prompt. */
  readonly path: ReadonlyArray<Turn>
  /** The turns that were rewound, by the turn of the path that stands in their place. */
  readonly rewound: ReadonlyMap<Turn, ReadonlyArray<Turn>>
}

const descendantsOf = (tops: ReadonlyArray<Turn>): ReadonlyArray<Turn> => {
  const all = [...tops]
  for (const turn of all) for (const child of turn.children) all.push(child)
  return all
}

/** Marks each step that does not follow the one shown before it. Claude Code would read less there than is shown. */
const markGaps = (path: ReadonlyArray<Turn>, aboveOf: ReadonlyMap<Node, Above>): void => {
  let last: Node | null = null
  for (const node of path.flatMap(({ nodes }) => nodes)) {
    if (node.role === "quiet") continue
    const above = aboveOf.get(node)
    node.broken ||= last !== null && node.role !== "boundary" && above !== last
    last = stepOf(node)
  }
}

/** No turn that began before `keptUntil` counts as rewound. */
export const conversationIn = (nodes: ReadonlyArray<Node>, keptUntil = Number.NEGATIVE_INFINITY): Conversation => {
  const root: Turn = { parent: null, children: [], above: undefined, nodes: [] }
  const turnOf = new Map<Node, Turn>()
  const aboveOf = new Map<Node, Above>()
  const linked = nodes.some(({ parent }) => parent)
  let [leaf, newest] = [root, root]
  let compacted = false

  const stepAbove = ({ parent }: Node): Above => {
    if (parent === null) return null
    if (typeof parent !== "object" || !turnOf.has(parent)) return undefined
    if (parent.role !== "quiet") return stepOf(parent)
    return parent.parent === null && aboveOf.get(parent) === null ? parent : aboveOf.get(parent)
  }

  /** The turn that holds a step. A root that is no step lies before every turn. */
  const holderOf = (above: Above): Turn | undefined =>
    above === undefined ? undefined : above === null || above.role === "quiet" ? root : turnOf.get(above)

  const parentOf = (node: Node, above: Above): Turn => {
    const holder = holderOf(above)
    if (holder === undefined || !TYPED.has(node.role)) return leaf
    const isFree = holder.children.length === 0
    const lastStep = holder.nodes.findLast(({ role }) => role !== "quiet")
    const isAtEnd = lastStep === undefined || stepOf(lastStep) === above
    const replaced = isAtEnd && holder.children.find((child) => child.above === above)
    // A plan that was accepted, or a file with no links, starts a root without taking anything back.
    const startsAfresh = holder === root && (node.role === "plan" || compacted || !linked)
    const isRewind = replaced && !startsAfresh && !((replaced.nodes[0]?.time ?? 0) < keptUntil)
    return isFree || isRewind ? holder : leaf
  }

  for (const node of parentsFirst(nodes)) {
    const above = stepAbove(node)
    aboveOf.set(node, above)
    let turn = turnOf.get(stepOf(node)) ?? holderOf(above)
    if (OPENS.has(node.role)) {
      const parent = parentOf(node, above)
      turn = { parent, children: [], above, nodes: [] }
      parent.children.push(turn)
      newest = turn
      // A command alone, such as `/exit` in a terminal that was left open, takes nothing back.
      if (node.role !== "command" || parent === leaf) leaf = turn
      compacted ||= node.role === "boundary"
    } else if (turn === undefined || (turn.children.length > 0 && stepOf(node) === node)) turn = newest
    if (node.role === "reply" && turn === newest) leaf = turn
    turn.nodes.push(node)
    turnOf.set(node, turn)
  }

  const path: Array<Turn> = []
  for (let turn: Turn | null = leaf; turn !== null; turn = turn.parent) path.push(turn)
  path.reverse()
  markGaps(path, aboveOf)
  const rewound = path.flatMap((turn, at) => {
    const others = turn.children.filter((child) => child !== path[at + 1])
    return others.length === 0 ? [] : [{ by: path[at + 1] ?? turn, turns: descendantsOf(others) }]
  })
  const byTurn = new Map<Turn, ReadonlyArray<Turn>>()
  for (const { by, turns } of rewound) byTurn.set(by, [...(byTurn.get(by) ?? []), ...turns])
  return { path, rewound: byTurn }
}
