import { cpSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import type { HeddleApi } from "@heddle/contracts"
import { echoProvider } from "@heddle/providers/echo"
import { scratchFolder } from "@heddle/testkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type EngineOptions, engineLayer, Heddle } from "../../src/engine/layer.ts"

export const RECORDED_STORES = fileURLToPath(new URL("../../../../fixtures/stores", import.meta.url))

export const fixtureOf = (format: number): string => join(RECORDED_STORES, `format-${format}`)

export const openAt = (data: string, store?: EngineOptions["store"]) =>
  Effect.map(Layer.build(engineLayer({ data, store, providers: [echoProvider] })), Context.get(Heddle))

export const openCopy = (fixture: string) =>
  Effect.gen(function* () {
    const data = yield* scratchFolder
    cpSync(join(fixture, "data"), data, { recursive: true })
    return { data, api: yield* openAt(data) }
  })

/** What a client can read, by a name for each answer. `DATA` stands for the data folder. */
export const viewsOf = ({ api, data }: { api: HeddleApi; data: string }) =>
  Effect.gen(function* () {
    const shell = yield* api["shell.get"]({})
    const views = {
      shell,
      cost: yield* api["cost.get"]({}),
      search: yield* api["threads.search"]({ query: "dot" }),
      diff: yield* api["thread.diff"]({ threadId: "files", to: "files:checkpoint:2" }),
    }
    for (const { id: threadId } of shell.threads) {
      for (const method of ["thread.get", "events.read", "files.saved"]) {
        views[`${method} ${threadId}`] = yield* api[method]({ threadId })
      }
    }
    const { turnItems } = views["thread.get talk"]
    views.attachment = yield* api["blob.read"]({ id: turnItems[0].attachments[0].blobId })
    views.output = yield* api["blob.read"]({ id: turnItems.find(({ type }) => type === "tool_call").outputBlobId })
    return JSON.parse(JSON.stringify(views).replaceAll(data, "DATA"))
  })
