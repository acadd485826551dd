import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"

interface ProcessEntry {
  readonly pid: number
  readonly parent: number
  readonly group: number
}

const entry = ([pid, parent, group]: ReadonlyArray<string | undefined>): ProcessEntry => ({
  pid: Number(pid),
  parent: Number(parent),
  group: Number(group),
})

/** Processes end while they are being listed and signalled, which is no failure. */
const unlessGone = <A>(read: () => ReadonlyArray<A>): ReadonlyArray<A> => {
  try {
    return read()
  } catch {
    return []
  }
}

/** Slim Linux images have no `ps`. In `stat`, the state, parent and group follow the bracketed name. */
const listFromProc = (): ReadonlyArray<ProcessEntry> =>
  readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) =>
      unlessGone(() => {
        const stat = readFileSync(`/proc/${pid}/stat`, "utf8")
        const [, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
        return [entry([pid, parent, group])]
      }),
    )

const listFromPs = (): ReadonlyArray<ProcessEntry> =>
  execFileSync("/bin/ps", ["-A", "-o", "pid=,ppid=,pgid="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => entry(line.trim().split(/\s+/)))

/** The group that `leader` leads, and every group that a descendant of its members is in. */
export const groupsUnder = (leader: number): ReadonlySet<number> => {
  const all = unlessGone(process.platform === "linux" ? listFromProc : listFromPs)
  const family = new Set(all.filter(({ group }) => group === leader))
  // Iterating a set also visits what is added on the way.
  for (const member of family) {
    for (const candidate of all) if (candidate.parent === member.pid) family.add(candidate)
  }
  return new Set([leader, ...Array.from(family, ({ group }) => group)])
}

export const signalGroup = (group: number, signal: NodeJS.Signals): void => {
  unlessGone(() => [process.kill(-group, signal)])
}
