import * as Data from "effect/Data"

/** The message is shown to the user as the run's error, so it names the cause and what to do. */
interface Explained {
  readonly message: string
}

export class ProviderNotInstalled extends Data.TaggedError("ProviderNotInstalled")<Explained> {}
export class ProviderNotLoggedIn extends Data.TaggedError("ProviderNotLoggedIn")<Explained> {}
export class ProviderRateLimited extends Data.TaggedError("ProviderRateLimited")<Explained> {}
export class ProviderExited extends Data.TaggedError("ProviderExited")<Explained> {}
export class ProviderStalled extends Data.TaggedError("ProviderStalled")<Explained> {}
export class ContextWindowExceeded extends Data.TaggedError("ContextWindowExceeded")<Explained> {}
/** Any other failure of the agent program or of the model behind it. */
export class ProviderFailed extends Data.TaggedError("ProviderFailed")<Explained> {}

export type ProviderError =
  | ProviderNotInstalled
  | ProviderNotLoggedIn
  | ProviderRateLimited
  | ProviderExited
  | ProviderStalled
  | ContextWindowExceeded
  | ProviderFailed

/** The provider works, but cannot open this history this way. The engine then tries the next way. */
export class HistoryUnavailable extends Data.TaggedError("HistoryUnavailable")<Explained> {}
