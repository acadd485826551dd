import { expect, it } from "vitest"
import { jsonLines } from "../../src/runners/transport.ts"

it("gives back every message, wherever the packets are cut", () => {
  const messages = [{ text: "naïve 👩‍🚀\nnext" }, { half: "\ud83d" }, { half: "\udc69" }]
  const { encode } = jsonLines.unsafeMake()
  const bytes = Buffer.from(messages.map(encode).join(""))
  for (let cut = 0; cut <= bytes.length; cut++) {
    const { decode } = jsonLines.unsafeMake()
    expect([...decode(bytes.subarray(0, cut)), ...decode(bytes.subarray(cut))]).toEqual(messages)
  }
})
