import { writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { ProviderFailed, programFolder } from "@heddle/core"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { InstanceKeys } from "./keys.ts"

/** Blanks them for Codex's commands. Its `exclude` setting would replace the user's own list. */
export const codexArgsHiding = (names: ReadonlyArray<string>): ReadonlyArray<string> =>
  names.flatMap((name) => ["-c", `shell_environment_policy.set.${name}=""`])

const notStarted = (cause: unknown): ProviderFailed =>
  new ProviderFailed({ message: `Claude Code could not be started (${cause}). Check ${tmpdir()}.` })

/**
 * Claude Code runs the script in `CLAUDE_ENV_FILE` before each command. Its own switch for this job
 * needs bubblewrap, and overrides the permission mode.
 */
export const claudeEnvironmentHiding = ({
  env,
  own,
}: Pick<InstanceKeys, "env" | "own">): Effect.Effect<Record<string, string>, ProviderFailed, Scope.Scope> =>
  Effect.gen(function* () {
    const names = own()
    if (names.length === 0) return env
    const file = join(yield* programFolder(notStarted), "environment.sh")
    const usersOwn = env.CLAUDE_ENV_FILE ? `. '${env.CLAUDE_ENV_FILE.replaceAll("'", "'\\''")}'\n` : ""
    yield* Effect.tryPromise({ try: () => writeFile(file, `${usersOwn}unset ${names.join(" ")}\n`), catch: notStarted })
    return { ...env, CLAUDE_ENV_FILE: file }
  })
