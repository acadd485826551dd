import { createHmac, randomUUID } from "node:crypto"
import { rm } from "node:fs/promises"
import { get } from "node:http"
import { join } from "node:path"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { codeOf, readIfPresent, reasonOf, writePrivately } from "../config/files.ts"
import { environmentToken, isSecret, storedToken, type TokenUnusable, tokenFile } from "./token.ts"

export class DiscoveryFailed extends Data.TaggedError("DiscoveryFailed")<{ readonly message: string }> {}

const Announcement = Schema.Struct({
  url: Schema.String.pipe(Schema.filter((url) => url.startsWith("http://") && URL.canParse(url))),
  pid: Schema.Number,
  /** New at every start. Only this server and those who can read its data folder know it. */
  identity: Schema.String,
  /** HEDDLE_TOKEN is never written down: an agent that can read files must not find it. */
  tokenSource: Schema.Literal("environment", "file"),
  config: Schema.optional(Schema.Struct({ file: Schema.String, digest: Schema.String })),
})
type Announcement = typeof Announcement.Type

const announcementFile = (data: string): string => join(data, "server.json")

export const challengeHeader = "heddle-challenge"
export const proofHeader = "heddle-proof"

/** The answer to a challenge, which shows that a server knows `identity` without giving it away. */
export const proofOf = (identity: string, challenge: string): string =>
  createHmac("sha256", identity).update(challenge).digest("hex")

const isNoRoom = (error: unknown): boolean => codeOf(error) === "ENOSPC" || codeOf(error) === "EDQUOT"

/** Tells other processes where the server is, for as long as the scope is open. */
export const announce = (
  data: string,
  announcement: Announcement,
): Effect.Effect<void, DiscoveryFailed, Scope.Scope> => {
  const file = announcementFile(data)
  const remove = Effect.ignore(Effect.tryPromise(() => rm(file)))
  const write = Effect.tryPromise({
    try: () => writePrivately(file, `${JSON.stringify(announcement)}\n`),
    catch: (error) => error,
  }).pipe(Effect.uninterruptible)
  const onceThereIsRoom = Effect.logWarning("The disk is full, so the command line cannot find this server yet.").pipe(
    Effect.zipRight(Effect.retry(write, { schedule: Schedule.spaced("1 second"), while: isNoRoom })),
    Effect.ignoreLogged,
    Effect.interruptible,
    Effect.forkScoped,
  )
  // A killed server's file goes first, since on a full disk its room is what this one needs.
  return Effect.acquireRelease(remove, () => remove).pipe(
    Effect.zipRight(write),
    Effect.catchIf(isNoRoom, () => onceThereIsRoom),
    Effect.mapBoth({
      onSuccess: () => undefined,
      onFailure: (error) => new DiscoveryFailed({ message: `Cannot write ${file}: ${reasonOf(error)}` }),
    }),
  )
}

const patienceMs = 5000

/** A killed server leaves its file behind, and by now any program may have its port or its process id. */
const isStillThere = ({ url, identity }: Announcement): Effect.Effect<boolean> =>
  Effect.async((resume) => {
    const challenge = randomUUID()
    const options = { agent: false, headers: { [challengeHeader]: challenge }, signal: AbortSignal.timeout(patienceMs) }
    const request = get(new URL("/healthz", url), options, (response) => {
      resume(Effect.succeed(isSecret(proofOf(identity, challenge))(String(response.headers[proofHeader]))))
      request.destroy()
    })
    request.on("error", () => resume(Effect.succeed(false)))
    return Effect.sync(() => request.destroy())
  })

/** What the server that is running on a data folder has announced, or null. It has proved who it is. */
export const runningServer = (data: string): Effect.Effect<Announcement | null, DiscoveryFailed> =>
  Effect.gen(function* () {
    const file = announcementFile(data)
    const bytes = yield* Effect.tryPromise({
      try: () => readIfPresent(file),
      catch: (error) => new DiscoveryFailed({ message: `Cannot read ${file}: ${reasonOf(error)}` }),
    })
    const found = Schema.decodeUnknownOption(Schema.parseJson(Announcement))(bytes?.toString())
    return Option.isSome(found) && (yield* isStillThere(found.value)) ? found.value : null
  })

/** The server that is running on a data folder, with the token to send it, or null. */
export const findServer = (
  data: string,
): Effect.Effect<{ readonly url: string; readonly token: string } | null, DiscoveryFailed | TokenUnusable> =>
  Effect.gen(function* () {
    const server = yield* runningServer(data)
    if (server === null) return null

    const { url, tokenSource } = server
    const token = yield* tokenSource === "file" ? storedToken(data) : environmentToken
    if (token !== undefined) return { url, token }
    return yield* new DiscoveryFailed({
      message:
        tokenSource === "file"
          ? `A server is running at ${url}, but its token file ${tokenFile(data)} is gone. Restart the server.`
          : `The server at ${url} was started with HEDDLE_TOKEN. Set HEDDLE_TOKEN to the same value here.`,
    })
  })
