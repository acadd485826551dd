import { readdirSync } from "node:fs"
import { join } from "node:path"
import { root } from "../root.ts"

/** Each workspace's folder, from the root. */
export const workspaces = ["apps", "packages"].flatMap((group) =>
  readdirSync(join(root, group), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(group, name)),
)

/** The files under a folder that are named as tests, from the root. */
export const testsIn = (folder: string): ReadonlyArray<string> =>
  readdirSync(join(root, folder), { recursive: true, encoding: "utf8" })
    .filter((file) => /\.(test|spec|browser)\.[cm]?[jt]sx?$/.test(file) && !file.includes("node_modules/"))
    .map((file) => join(folder, file))
