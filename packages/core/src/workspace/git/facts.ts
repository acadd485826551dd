import type { Stats } from "node:fs"

/** What is remembered of a file or folder. A `Stats` is several times the size. */
export type Facts = Readonly<
  Pick<Stats, "dev" | "ino" | "mode" | "nlink" | "size" | "mtimeMs" | "ctimeMs" | "birthtimeMs">
>

export const factsOf = ({ dev, ino, mode, nlink, size, mtimeMs, ctimeMs, birthtimeMs }: Stats): Facts => ({
  dev,
  ino,
  mode,
  nlink,
  size,
  mtimeMs,
  ctimeMs,
  birthtimeMs,
})
