import { afterAll, vi } from "vitest"
import { root } from "./root.ts"

// Turbo starts a workspace's tests in its own folder, and a person may start them anywhere. The result is the same.
process.chdir(root)

// Files share a worker, so each must leave it as it found it.
afterAll(() => {
  vi.useRealTimers()
  vi.unstubAllEnvs()
  vi.unstubAllGlobals()
})
