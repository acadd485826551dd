import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { lockDataFolder } from "../../../../packages/core/src/store/sqlite/lock.ts"
import { installation } from "./binary.ts"
import { commandsOn } from "./inProcess.ts"

const run = commandsOn(null)

it.effect.each([
  ["migrate", "--to"],
  ["search", "WORDS"],
])("names what a bare %s lacks, as every command does", ([command, missing]) =>
  Effect.gen(function* () {
    const err = `error: ${missing} is missing. See \`heddle ${command} --help\`.\n`
    expect(yield* run(command)).toEqual({ code: 2, out: "", err })
  }),
)

it.effect.each(["backup", "restore"])("does not offer PostgreSQL in the help of %s, which refuses it", (command) =>
  Effect.gen(function* () {
    expect((yield* run(`${command} --help`)).out).toMatch(/--database URL +Refused/)
  }),
)

it.scopedLive("advises a server for a folder in use only if the command would go through one", () =>
  Effect.gen(function* () {
    const heddle = installation()
    yield* Effect.promise(() => heddle.ok("new", "--provider", "echo"))
    yield* lockDataFolder(heddle.data)
    const errorOf = (...words: ReadonlyArray<string>) => Effect.promise(async () => (await heddle.run(...words)).err)

    expect(yield* errorOf("list")).toMatch(/is in use by process.*keep `heddle serve` running/s)
    for (const words of [["serve", "--port", "0"], ["gc"]]) {
      expect(yield* errorOf(...words)).toMatch(/is in use by process.*choose another data folder\.\n$/)
    }
  }),
)
