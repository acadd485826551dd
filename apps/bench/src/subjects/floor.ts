import { join } from "node:path"
import type { Launch } from "../processes/child.ts"
import { childScript } from "../processes/paths.ts"
import { threadsAt } from "./heddle.ts"
import type { Setting, Subject } from "./subject.ts"

const databaseIn = (home: string): string => join(home, "floor.db")

/** Without a model, it echoes. */
export const floorLaunch = (home: string, ...modelUrl: readonly [] | readonly [string]): Launch => ({
  command: process.execPath,
  args: [childScript("floor"), databaseIn(home), ...modelUrl],
  home,
})

/** A stripped-down server that gets the same calls as Heddle. A target that it misses is out of reach on Node. */
export const floor = ({ home, modelUrl }: Setting): Subject => ({
  version: `on Node ${process.versions.node}`,
  database: databaseIn(home),
  launch: floorLaunch(home, modelUrl),
  connect: (url) => threadsAt(url, home),
})
