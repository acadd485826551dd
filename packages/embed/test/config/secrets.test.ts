import { expect, it, onTestFinished, vi } from "vitest"
import { makeKeyring } from "../../src/config/keys.ts"

const LONG = "made-up-value-that-is-long"

/** Whether it is concealed as a variable of Heddle's own, and as one in a provider's `env`. */
const concealed = (name: string, value: string, secret = value) => {
  const isKnown = (env = {}) => makeKeyring()("agent", { driver: "codex", env }).secrets().includes(secret)
  const configured = isKnown({ [name]: value })
  vi.stubEnv(name, value)
  onTestFinished(() => void vi.unstubAllEnvs())
  return [isKnown(), configured]
}

it.each([
  ["GITHUB_TOKEN", LONG],
  ["STRIPE_KEY_2", LONG],
  ["npm_config_authToken", LONG],
  ["NGROK_AUTHTOKEN", LONG],
  ["DB_PASSWORD", "Tr0ub4dor&3"],
  ["AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG/bPxRfiCYMADEUPKEY1"],
])("conceals %s=%s", (name, value) => expect(concealed(name, value)).toEqual([true, true]))

it("conceals the password in a URL, whatever its variable is called", () =>
  expect(concealed("DATABASE_URL", `postgres://app:${LONG}@db/app`, LONG)).toEqual([true, true]))

it.each([
  ["KEYBOARD_LAYOUT", LONG],
  ["MONKEY", LONG],
  ["GIT_AUTHOR_NAME", LONG],
  ["TOKENIZERS_PARALLELISM", LONG],
  ["GIT_CONFIG_KEY_0", "credential.interactive"],
  ["DB_PASSWORD", "postgres"],
  ["SSH_AUTH_SOCK", "/tmp/ssh-XXXXabcDEF/agent"],
  ["TOKEN_FILE", "/no/such/folder/token"],
  ["SSH_KEY", "~/.ssh/id_ed25519"],
  ["GOOGLE_APPLICATION_CREDENTIALS", "secrets/Service-Account.json"],
])("leaves %s=%s as it is", (name, value) => expect(concealed(name, value)).toEqual([false, false]))
