import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { markdownChunks } from "../../src/export/markdown.ts"

const pageOf = (item: object): Promise<string> => {
  const api = { "thread.items": () => Effect.succeed({ items: [{ position: 0, item }], total: 1 }) }
  return Effect.runPromise(Stream.mkString(markdownChunks(api, { id: "t", title: null })))
}

const written = async (text: string): Promise<string> => {
  const page = await pageOf({ type: "assistant_message", status: "completed", text })
  return page.replace("# t\n\n### Assistant\n\n", "").replace(/^> ?/gm, "").trim()
}

it.each([
  ["a tag", "**Hi** <img src=x onerror=f()>", "**Hi** &lt;img src=x onerror=f()>"],
  ["a comment that would hide the rest", "<!-- a\nb", "&lt;!-- a\nb"],
  ["an image, which a viewer would fetch", "![a](http://x/y)", "&#33;[a](http://x/y)"],
  ["a tag after a fence", "```\n<a>\n```\n<b>", "```\n<a>\n```\n&lt;b>"],
  ["a fence that its list would end", "- a\n  ```\n<b>", "- a\n```\n<b>\n```"],
  ["escaped backticks", "\\`<b>\\`", "&#96;&lt;b>&#96;"],
  ["a span that a table would split", "`a|<b>`", "&#96;a|&lt;b>&#96;"],
  ["a span that a link's title would break", '[a](x " `") <b> `', '[a]&#40;x " `") <b> `'],
])("makes text of %s", async (_, text, expected) => {
  expect(await written(text)).toBe(expected)
})

it.each([
  "Use `Array<T>` or (``a`<b>``), see [docs](http://x/y).",
  "```html\n<script>f()</script>\n```",
  "1. a < b\n   ```sh\n   ls\n   ```",
])("leaves %j as it is", async (text) => {
  expect(await written(text)).toBe(text)
})

it.each([
  { type: "user_message", status: "blocked", attachments: [] },
  { type: "handoff", status: "blocked", mergedFrom: "fork" },
  { type: "assistant_message", status: "withdrawn" },
])("says that no model is given a $type that is $status", async (item) => {
  expect(await pageOf({ ...item, text: "hunter2" })).toContain(`This was ${item.status}, and no model is given it.`)
  expect(await pageOf({ ...item, text: "hunter2", status: "completed" })).not.toContain("no model")
})
