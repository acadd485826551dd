import { type OutlineReader, readTreeMember, type TreeMember, treeVersionOf } from "heddle/client"
import type { ShellRow } from "heddle/contracts"
import { useCallback, useRef, useState } from "react"
import { useHeddle } from "../session/heddle.ts"
import { type Queried, useQuery } from "../session/useQuery.ts"

interface Members extends Queried<ReadonlyArray<TreeMember>> {
  /** Adds a page of a thread's earlier runs. */
  readonly loadEarlier: (threadId: string) => void
}

export const useMembers = (threads: ReadonlyArray<ShellRow>): Members => {
  const heddle = useHeddle()
  const known = useRef(new Map<string, TreeMember>())
  const [wanted, setWanted] = useState<ReadonlyMap<string, number>>(new Map())
  const versions = JSON.stringify(threads.map((thread) => [thread.id, treeVersionOf(thread)]))

  // biome-ignore lint/correctness/useExhaustiveDependencies: `versions` changes when a row does in a way that matters
  const load = useCallback(
    (signal: AbortSignal) => {
      const living = new Set(threads.map(({ id }) => id))
      const reader: OutlineReader = {
        outline: (input) => heddle.thread.outline(input, { signal }),
        living,
        wantedOf: (id) => wanted.get(id) ?? 1,
      }
      return Promise.all(
        threads.map(async (thread) => {
          const member = await readTreeMember(reader, thread, known.current.get(thread.id))
          if (!signal.aborted) known.current.set(thread.id, member)
          return member
        }),
      )
    },
    [heddle, versions, wanted],
  )

  const loadEarlier = useCallback((threadId: string) => {
    const members = [...known.current.values()]
    const held = known.current.get(threadId)?.own.length ?? Math.max(...members.map(({ orphans }) => orphans.length))
    setWanted((before) => new Map(before).set(threadId, held + 1))
  }, [])

  return { ...useQuery(load), loadEarlier }
}
