import * as Effect from "effect/Effect"
import { passwordsIn } from "../config/databaseUrl.ts"
import { environmentToken, storedToken } from "./token.ts"

/** A shorter one could turn up in ordinary text. */
const SHORTEST_HIDDEN = 16

const isLong = (secret: string): boolean => secret.length >= SHORTEST_HIDDEN

/** A short password is hidden only where a process's environment or command line would show it. */
const databaseSecrets = (given: string | undefined): ReadonlyArray<string> => {
  const { HEDDLE_DATABASE, PGPASSWORD } = process.env
  const ofUrls = [given, HEDDLE_DATABASE?.trim()].flatMap((url = "") => {
    const passwords = passwordsIn(url)
    return passwords.length === 0 ? [] : [url, ...passwords.filter(isLong)]
  })
  return PGPASSWORD ? [...ofUrls, isLong(PGPASSWORD) ? PGPASSWORD : `PGPASSWORD=${PGPASSWORD}`] : ofUrls
}

/** The token and the database's password, for the engine to hide: an agent's command can read files and processes. */
export const ownSecrets = (data: string, database?: string): Effect.Effect<ReadonlyArray<string>> => {
  const ofDatabase = databaseSecrets(database)
  // A token that cannot be used lets nobody in.
  return Effect.map(Effect.allSuccesses([environmentToken, storedToken(data)]), (tokens) => [
    ...tokens.flatMap((token = "") => (isLong(token) ? [token] : [])),
    ...ofDatabase,
  ])
}
