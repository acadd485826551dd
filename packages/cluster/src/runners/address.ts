import * as Data from "effect/Data"

/** Where a runner listens, and where the others reach it. */
export interface Address {
  readonly host: string
  readonly port: number
}

/** As `@effect/cluster` writes it in its tables. */
export const nameOf = ({ host, port }: Address): string => `${host}:${port}`

/** The runner cannot have its address. */
export class JoinFailed extends Data.TaggedError("JoinFailed")<{ readonly message: string }> {}
