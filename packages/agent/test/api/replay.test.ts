import { expect, it } from "vitest"
import { withOwnFields } from "../../src/api/openai/chat/replay.ts"

const list = (...blocks: ReadonlyArray<object>) => blocks.map((block) => ({ blocks: [block] }))

it.each([
  {
    what: "text in pieces, and a value that is repeated whole",
    deltas: [
      { content: "hi", reasoning_text: "ha", state: "s" },
      { reasoning_text: "ha", state: "s", reasoning_opaque: "o", other: null },
    ],
    whole: { reasoning_text: "haha", state: "s", reasoning_opaque: "o" },
  },
  {
    what: "blocks by their type and index",
    deltas: list(
      { type: "summary", index: 0, summary: "a" },
      { type: "summary", index: 0, summary: "b" },
      { type: "summary", index: 1, summary: "c" },
      { type: "encrypted", index: 1, data: "x" },
      { type: "encrypted", index: 1, data: "y" },
    ),
    whole: {
      blocks: [
        { type: "summary", index: 0, summary: "ab" },
        { type: "summary", index: 1, summary: "c" },
        { type: "encrypted", index: 1, data: "x" },
        { type: "encrypted", index: 1, data: "y" },
      ],
    },
  },
  {
    what: "blocks that only a signature ends",
    deltas: list({ thinking: "a", signature: "" }, { thinking: "b" }, { signature: "s" }, { thinking: "c" }),
    whole: { blocks: [{ thinking: "ab", signature: "s" }, { thinking: "c" }] },
  },
  { what: "nothing of the API's own", deltas: [{ role: "assistant", annotations: [{}] }], whole: undefined },
])("puts together $what", ({ deltas, whole }) => {
  expect(deltas.reduce((before, delta) => withOwnFields(before, delta), undefined)).toEqual(whole)
})
