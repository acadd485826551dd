import { existsSync } from "node:fs"
import { delimiter, isAbsolute } from "node:path"
import type { Environment } from "@heddle/providers/environment"

/** The endings are those of words that are often run together, as in `PGPASSWORD`, and that end no ordinary word. */
const SECRET_WORD =
  /^(keys?|pass|sshpass|pwd|pat|auth|authorization|cookie|jwt)$|(token|secrets?|passw(or)?d|passphrase|credentials?|(api|access|secret|private)key)$/
/** Its value is the name of a git setting. */
const GIT_SETTING = /^GIT_CONFIG_KEY_\d+$/

/** `GITHUB_TOKEN` and `npm_config_authToken` are such names. `KEYBOARD` and `GIT_AUTHOR_NAME` are not. */
const isSecretName = (name: string): boolean =>
  !GIT_SETTING.test(name) &&
  name.split(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/).some((word) => SECRET_WORD.test(word.toLowerCase()))

/** A short value, such as "not-needed" or "postgres", would turn up in ordinary text. Digits make that unlikely sooner. */
export const isWorthHiding = (value: string): boolean =>
  value.length >= (/\d/.test(value) && /[a-z]/i.test(value) ? 10 : 16)

/** From here or from the home folder, in lower case throughout, or ending in a file's extension. */
const PATH_SHAPES = [/^(~|\.\.?)\//, /^(\/[a-z\d_.@-]+){2,}\/?$/, /^[\w./@-]*\/[\w.@-]*\.[a-z]\w{1,4}$/]

/** Such as `PATH`, or where a key file is. A secret in base64 may start with a slash too, so that is not enough. */
export const isPath = (value: string): boolean =>
  PATH_SHAPES.some((shape) => shape.test(value)) ||
  (isAbsolute(value) && value.split(delimiter).some((path) => existsSync(/^\/[^/]+(?=\/)/.exec(path)?.[0] ?? path)))

const URL_PASSWORD = /^[a-z][\w+.-]*:\/\/[^/:@]*:([^/]+)@/i

/** The values of the variables that have a secret's name or are among `keyNames`, and the password in any URL. */
export const secretsIn = (env: Environment, keyNames: ReadonlySet<string>): ReadonlyArray<string> =>
  Object.entries(env).flatMap(([name, value = ""]) => [
    ...((keyNames.has(name) || isSecretName(name)) && !isPath(value) ? [value] : []),
    ...(URL_PASSWORD.exec(value)?.slice(1) ?? []),
  ])
