// A build's entry files end with a hash of what they were built from, so a part that is up to date is skipped.
// The hash is in the files themselves, so that builds which overlap cannot set the two apart.
import { createHash } from "node:crypto"
import { readdir, readFile, stat } from "node:fs/promises"
import { join } from "node:path"
import { root } from "./manifest.mjs"

/** Every part of the build depends on these. */
const common = ["package.json", "package-lock.json", "tsconfig.json", "scripts/build.mjs", "scripts/package"]

// npm leaves the lockfile out of some copies, and an editor's scratch files come and go.
const statIfPresent = (path) => stat(join(root, path)).catch(() => null)

const withContents = async (path) =>
  (await statIfPresent(path))?.isDirectory()
    ? (await readdir(join(root, path), { recursive: true })).map((name) => join(path, name))
    : [path]

/** `inputs` are files and folders, from the root of the checkout. */
export const stampOf = async (inputs) => {
  const hash = createHash("sha256")
  const paths = await Promise.all([...common, ...inputs].map(withContents))
  for (const path of paths.flat().sort()) {
    const found = await statIfPresent(path)
    if (found?.isFile()) hash.update(`${path}\0${found.size}\0`).update(await readFile(join(root, path)))
  }
  return `built from ${hash.digest("hex")}`
}

export const allEndWith = async (files, ending) => {
  const texts = await Promise.all(files.map((file) => readFile(file, "utf8").catch(() => "")))
  return texts.every((text) => text.endsWith(ending))
}
