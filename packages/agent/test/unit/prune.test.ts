import { expect, it } from "vitest"
import { choosePruning } from "../../src/compaction/prune.ts"
import { buildContext, messagesOf } from "../../src/context/build.ts"
import { PRUNED_OUTPUT } from "../../src/context/entries.ts"
import { called, pruned, rows, target, tokens, user } from "./rows.ts"

const huge = "x".repeat(200_000)

it("prunes a 200,000-character shell result that two more user turns follow", () => {
  const history = rows(user("first"), called("shell", huge), user("second"), user("third"))
  expect(choosePruning(history)).toEqual({ prunedBefore: 2, outputs: 1, tokens: 50_000 })
})

it.each([
  ["skill output", [user("a"), called("skill", huge), user("b"), user("c")]],
  ["the last two user turns", [user("a"), called("shell", huge), user("b"), called("shell", huge)]],
  [
    "a turn that only a synthetic prompt follows",
    [user("a"), called("shell", huge), user("go on", { synthetic: true }), user("b")],
  ],
  [
    "the newest 40,000 tokens",
    [user("a"), called("shell", tokens(20_000)), called("shell", tokens(20_000)), user("b"), user("c")],
  ],
  [
    "too little to be worth it",
    [user("a"), called("shell", tokens(20_000)), called("shell", tokens(40_000)), user("b"), user("c")],
  ],
  ["a call that did not complete", [user("a"), called("shell", huge, { status: "failed" }), user("b"), user("c")]],
  ["what is pruned already", [user("a"), called("shell", huge), user("b"), user("c"), pruned(2), user("d")]],
])("spares %s", (_what, drafts) => {
  expect(choosePruning(rows(...drafts))).toBeNull()
})

it("replaces only the older output in the context, and no skill's", () => {
  const drafts = [
    user("a"),
    called("shell", tokens(30_000)),
    called("skill", "how"),
    called("read", tokens(5000)),
    called("read", tokens(40_000)),
    user("b"),
    user("c"),
  ]
  const { prunedBefore } = choosePruning(rows(...drafts))
  const messages = messagesOf(buildContext(rows(...drafts, pruned(prunedBefore)), target()))
  const outputs = messages.flatMap((message) =>
    message.role === "tool" ? message.results.map(({ output }) => output) : [],
  )
  expect(outputs).toEqual([PRUNED_OUTPUT, "how", PRUNED_OUTPUT, tokens(40_000)])
})
