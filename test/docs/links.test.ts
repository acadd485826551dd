import { existsSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { root } from "../root.ts"
import { pages, proseOf } from "./samples.ts"

const read = (page: string) => proseOf(readFileSync(join(root, page), "utf8"))

const everyPage = [...pages(), "fixtures/README.md"]

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  )

const linksIn = (text: string) => [...text.matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link)

const isDead = (page: string, link: string) => {
  const [path, anchor] = link.split("#")
  const target = path === "" ? page : join(dirname(page), path)
  return !existsSync(join(root, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
}

/** Paths from the repository's root, without a wildcard or a placeholder. */
const pathsIn = (text: string) =>
  [...text.matchAll(/`((?:apps|packages|scripts|test|fixtures)\/[\w./-]+)`/g)].map(([, path]) => path)

const faults = (find: (page: string) => ReadonlyArray<string>) =>
  everyPage.flatMap((page) => find(page).map((fault) => `${page}: ${fault}`))

it("links only to files and sections that exist", () => {
  expect(faults((page) => linksIn(read(page)).filter((link) => isDead(page, link)))).toEqual([])
})

it("tells a dead link from a live one", () => {
  const links = linksIn("[a](api.md#errors) [b](#deleting) [c](api.md#nowhere) [d](none.md) [e](https://example.com)")
  expect(links.filter((link) => isDead("docs/api.md", link))).toEqual(["api.md#nowhere", "none.md"])
})

it("names only files of the repository that exist", () => {
  expect(faults((page) => pathsIn(read(page)).filter((path) => !existsSync(join(root, path))))).toEqual([])
})

it("lists every page in the README", () => {
  const listed = linksIn(read("README.md").split("## Docs")[1])
  expect(pages().filter((page) => page !== "README.md" && !listed.includes(page))).toEqual([])
})
