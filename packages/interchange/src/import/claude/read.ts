import { basename } from "node:path"
import type { SessionPart } from "@heddle/core"
import { aside, counted, spentIn } from "../items.ts"
import { type Rereader, recordsIn } from "../jsonl.ts"
import { recordsSince, type Tail } from "../tail.ts"
import { decodeLine } from "./lines.ts"
import { Replies } from "./Replies.ts"
import { Runs } from "./Runs.ts"
import { SummaryRequests } from "./SummaryRequests.ts"
import { subagentFilesOf } from "./subagents.ts"
import { type Node, Tree } from "./Tree.ts"
import { conversationIn, type Turn } from "./turns.ts"

/** The key of the run that a turn was part of, had it been imported before it was rewound. */
const runKeyOf = async (turn: Turn, replies: Replies): Promise<string> => {
  const [first] = turn.nodes
  if (first === undefined) return ""
  const isMidRun = first.kind === "boundary" && (await replies.lineAt(first)).compactMetadata?.trigger !== "manual"
  return isMidRun && turn.parent !== null ? runKeyOf(turn.parent, replies) : (first.uuid ?? `line-${first.place.line}`)
}

const isSpoken = ({ role }: Node): boolean => role !== "quiet" && role !== "boundary"

/** The file does not tell a rewind from a second terminal that went on at an old place, so both are counted. */
async function* leftOut(turns: ReadonlyArray<Turn>, replies: Replies): AsyncGenerator<SessionPart> {
  const messages = turns.flatMap(({ nodes }) =>
    nodes.filter((node) => isSpoken(node) && (node.reply?.[0] ?? node) === node),
  )
  const text = `Left out: ${counted(messages.length, "message")} on another branch of the session, as after a rewind. Their tokens count here.`
  if (messages.length > 0) yield aside("left_out", text)
  for (const turn of turns) yield* spentIn(await runKeyOf(turn, replies), replies.all(turn.nodes))
}

const settleSummaries = async (path: string, { facts, summaryRequests }: Tree, since?: number): Promise<void> => {
  if (summaryRequests.isEmpty) return
  const files = await subagentFilesOf(path, facts.session.nativeId, since)
  // Some versions had a subagent make each summary, and its file counts the request.
  if (files.some((file) => basename(file).startsWith("agent-acompact"))) return summaryRequests.forget()
  const subagents: Array<SummaryRequests> = []
  for (const file of files) {
    const requests = new SummaryRequests()
    for await (const found of recordsIn(file)) {
      if (found.type === "record") requests.add(decodeLine(found.value), found.place.line)
    }
    subagents.push(requests)
  }
  summaryRequests.settle(subagents, since)
}

/** Two passes: the first finds the turns in the file's tree, and the second reads their lines. */
export async function* readClaude(path: string, rereader: Rereader, tail?: Tail): AsyncGenerator<SessionPart> {
  const tree = new Tree(rereader)
  yield* tree.read(tail ? recordsSince(path, tail.since) : recordsIn(path))
  await settleSummaries(path, tree, tail?.since)
  const { session } = tree.facts
  yield { type: "session", ...session }

  const cwd = tail?.cwd ?? session.cwd ?? "/"
  const reading = { path, rereader, sessionId: session.nativeId, cwd, shown: new Set([path]), given: new Set<string>() }
  const replies = new Replies(tree, reading)
  const runs = new Runs(session.nativeId, replies)
  // A subagent's own file has no other lines.
  const isSubagent = !tree.facts.spoken
  const conversation = conversationIn(isSubagent ? tree.side : tree.main, tail?.keptUntil)
  for (const turn of conversation.path) {
    for (const node of turn.nodes) yield* runs.add(node)
    for await (const part of leftOut(conversation.rewound.get(turn) ?? [], replies)) yield* runs.beside(part)
  }
  if (!isSubagent) for await (const part of replies.unclaimed(tail?.since)) yield* runs.beside(part)
  yield* runs.end()
}
