interface Dispatcher {
  readonly dispatch: (options: object, handler: unknown) => boolean
}

/** Where Node's `fetch` keeps its connections. The number is the version of their interface. */
const GLOBAL_DISPATCHER = Symbol.for(
  `undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? "", 10) >= 8 ? 2 : 1}`,
)

/** It goes through the process's own dispatcher, so a proxy that was set there still applies. */
const withoutTimeouts: Dispatcher = {
  dispatch: (options, handler) => {
    const own: Dispatcher = Reflect.get(globalThis, GLOBAL_DISPATCHER)
    return own.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler)
  },
}

/**
 * Node's `fetch` gives up after 300 s of silence, and a local server can take longer than that to read a prompt.
 * This one waits, so the only limit is the engine's deadline for a stalled run.
 */
export const patientFetch: typeof fetch = (input, init) => {
  const patient = { ...init, dispatcher: withoutTimeouts }
  return fetch(input, patient)
}
