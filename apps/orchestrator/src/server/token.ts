import { hash, randomBytes, timingSafeEqual } from "node:crypto"
import { readFileSync, statSync } from "node:fs"
import { chmod } from "node:fs/promises"
import { join } from "node:path"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { reasonOf, writePrivately } from "../config/files.ts"

export class TokenUnusable extends Data.TaggedError("TokenUnusable")<{ readonly message: string }> {}

export const tokenFile = (data: string): string => join(data, "token")

/** A blank token counts as none, so that an empty variable or file never opens the server to everyone. */
const checked = (text: string | undefined, source: string): Effect.Effect<string | undefined, TokenUnusable> => {
  const token = text?.trim() || undefined
  if (token === undefined || /^[!-~]+$/.test(token)) return Effect.succeed(token)
  return new TokenUnusable({ message: `${source} cannot be sent in a header. Use printable ASCII with no spaces.` })
}

const onTokenFile = <A>(data: string, action: (file: string) => Promise<A>): Effect.Effect<A, TokenUnusable> =>
  Effect.tryPromise({
    try: () => action(tokenFile(data)),
    catch: (error) =>
      new TokenUnusable({ message: `Cannot use the token file ${tokenFile(data)}: ${reasonOf(error)}` }),
  })

export const environmentToken = Effect.suspend(() => checked(process.env.HEDDLE_TOKEN, "HEDDLE_TOKEN"))

/** Every run reads it, and a call through the thread pool costs several direct ones. */
const readToken = async (file: string): Promise<Buffer | undefined> =>
  statSync(file, { throwIfNoEntry: false }) && readFileSync(file)

export const storedToken = (data: string): Effect.Effect<string | undefined, TokenUnusable> =>
  Effect.flatMap(onTokenFile(data, readToken), (bytes) => checked(bytes?.toString(), `The token in ${tokenFile(data)}`))

/** The data folder's token, generated on first use. The caller holds the folder's lock. */
export const ensureStoredToken = (data: string): Effect.Effect<string, TokenUnusable> =>
  Effect.gen(function* () {
    const stored = yield* storedToken(data)
    const token = stored ?? randomBytes(32).toString("hex")
    // A copied or restored folder may have lost the file's mode.
    yield* onTokenFile(data, (file) => (stored ? chmod(file, 0o600) : writePrivately(file, `${token}\n`)))
    return token
  })

const digest = (text: string): Buffer => hash("sha256", text, "buffer")

/** Compares digests, so that the time taken tells neither the secret's content nor its length. */
export const isSecret = (secret: string): ((given: string) => boolean) => {
  const wanted = digest(secret)
  return (given) => timingSafeEqual(digest(given), wanted)
}
