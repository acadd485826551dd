import type { IncomingHttpHeaders } from "node:http"
import { isIP } from "node:net"
import { hostname } from "node:os"
import { ForeignHost, ForeignOrigin, Unauthorized } from "@heddle/contracts"
import * as Either from "effect/Either"
import type { Config } from "../config/schema.ts"
import { isSecret } from "./token.ts"

/** Who may talk to the server. */
export interface Access {
  /** Keeps out web pages that were not invited, also those that point their own name at this machine. */
  readonly admit: (headers: IncomingHttpHeaders) => Either.Either<void, ForeignHost | ForeignOrigin>
  /** Passes if any of the tokens is the right one. */
  readonly authorize: (tokens: ReadonlyArray<string>) => Either.Either<void, Unauthorized>
}

/** A host as it stands in a URL. */
export const bracketed = (host: string): string => (isIP(host) === 6 ? `[${host}]` : host)

const parseUrl = (text: string): URL | undefined => URL.parse(text) ?? undefined

const parseHost = (host: string): URL | undefined => (/[/\\@?#]/.test(host) ? undefined : parseUrl(`http://${host}`))

/** `URL.origin` is "null" for the schemes that desktop apps and browser extensions use. */
const originOf = (url: URL): string => `${url.protocol}//${url.host}`.toLowerCase()

const isAddress = (name: string): boolean => isIP(name.replace(/^\[|\]$/g, "")) !== 0

const isLoopback = (name: string): boolean =>
  name === "localhost" || name === "[::1]" || (isAddress(name) && name.startsWith("127."))

export const bearerTokens = (headers: IncomingHttpHeaders): ReadonlyArray<string> =>
  /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.slice(1) ?? []

export const makeAccess = (options: {
  readonly token: string
  /** The name or address that the server was asked to bind, and the address that this came to. */
  readonly host: string
  readonly address: string
  readonly allowed: Config["server"]
}): Access => {
  const { allowedHosts = [], allowedOrigins = [] } = options.allowed ?? {}
  const exposed = !isLoopback(bracketed(options.address))
  const ownNames = exposed ? [options.host, hostname()] : [options.host]
  const hosts = new Set([...ownNames, ...allowedHosts].flatMap((name) => parseHost(bracketed(name))?.hostname ?? []))
  const origins = new Set(allowedOrigins.map((origin) => originOf(new URL(origin))))

  // DNS rebinding needs a name, so an exposed server can answer to any address, as it must behind NAT.
  // The port is not compared, since tunnels and containers change it.
  const isOwnHost = ({ hostname: name }: URL) => isLoopback(name) || hosts.has(name) || (exposed && isAddress(name))

  const isOwnOrigin = (origin: URL, host: URL) =>
    /^https?:$/.test(origin.protocol) &&
    origin.port === host.port &&
    (origin.hostname === host.hostname || (isLoopback(origin.hostname) && isLoopback(host.hostname)))

  const isToken = isSecret(options.token)

  /** Nearly every request has the same Host header as the one before it. */
  let last: { readonly header: string; readonly host: URL | undefined } | undefined
  const ownHostIn = (header: string): URL | undefined => {
    if (last?.header !== header) {
      const host = parseHost(header)
      last = { header, host: host !== undefined && isOwnHost(host) ? host : undefined }
    }
    return last.host
  }

  return {
    admit: (headers) => {
      const host = ownHostIn(headers.host ?? "")
      if (host === undefined) {
        const message = "The Host header does not name this server. To allow it, add it to server.allowedHosts."
        return Either.left(new ForeignHost({ message }))
      }
      if (headers.origin === undefined) return Either.void
      const origin = parseUrl(headers.origin)
      if (origin !== undefined && (origins.has(originOf(origin)) || isOwnOrigin(origin, host))) return Either.void
      const message = "Pages from this Origin may not call the server. To allow them, add it to server.allowedOrigins."
      return Either.left(new ForeignOrigin({ message }))
    },
    authorize: (tokens) => {
      if (tokens.some(isToken)) return Either.void
      const remedy = `Send "Authorization: Bearer TOKEN" with the server's HEDDLE_TOKEN or, if it has none, the token file in its data folder.`
      return Either.left(
        new Unauthorized({ message: `The token is ${tokens.length ? "wrong" : "missing"}. ${remedy}` }),
      )
    },
  }
}
