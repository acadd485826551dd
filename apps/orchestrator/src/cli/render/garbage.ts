import { basename } from "node:path"
import type { KeptFolder } from "@heddle/contracts"
import type { Garbage } from "@heddle/core"
import type { Look } from "./look.ts"
import { counted, indent, oneLine, table } from "./text.ts"

const UNITS = [
  ["GiB", 2 ** 30],
  ["MiB", 2 ** 20],
  ["KiB", 2 ** 10],
] as const

export const size = (bytes: number): string => {
  const unit = UNITS.find(([, least]) => bytes >= least)
  return unit === undefined ? `${bytes} B` : `${(bytes / unit[1]).toFixed(1)} ${unit[0]}`
}

export const renderKept = (
  kept: ReadonlyArray<KeptFolder>,
  toDiscard: (name: string) => string,
  look: Look,
): ReadonlyArray<string> =>
  kept.flatMap(({ path, reason }) => [
    `${look.yellow("Kept")} ${oneLine(path)}: ${oneLine(reason)}`,
    look.dim(`  To discard it: ${toDiscard(basename(path))}`),
  ])

export const renderGarbage = (report: Garbage, dryRun: boolean): ReadonlyArray<string> => {
  const { snapshots, blobs, folders, databaseBytes } = report
  return [
    dryRun ? "Would free:" : "Freed:",
    ...indent(
      table([
        [counted(snapshots.objects, "snapshot object"), size(snapshots.bytes)],
        [counted(blobs.count, "blob"), size(blobs.bytes)],
        ["database, with those blobs", size(databaseBytes)],
        [counted(folders.removed.length, "folder"), ""],
      ]),
    ),
    ...indent(folders.removed.map(oneLine), "    "),
  ]
}
