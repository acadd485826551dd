import type { StorageFailed } from "@heddle/contracts"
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
export class ModelNotUsable extends Data.TaggedError("ModelNotUsable")<Explained> {}
export class CompactionFailed extends Data.TaggedError("CompactionFailed")<Explained> {}
export class BudgetExceeded extends Data.TaggedError("BudgetExceeded")<Explained> {}
/** The request that the log gives would not be valid, so it was not sent. */
export class InvalidContext extends Data.TaggedError("InvalidContext")<Explained> {}
/** Any other failure of the agent program or of the model behind it. */
export class ProviderFailed extends Data.TaggedError("ProviderFailed")<Explained> {}

export type ProviderError =
  | ProviderNotInstalled
  | ProviderNotLoggedIn
  | ProviderRateLimited
  | ProviderExited
  | ProviderStalled
  | ContextWindowExceeded
  | ModelNotUsable
  | CompactionFailed
  | BudgetExceeded
  | InvalidContext
  | ProviderFailed
  | StorageFailed

/** The provider works, but cannot open this history this way. The engine then tries the next way. */
export class HistoryUnavailable extends Data.TaggedError("HistoryUnavailable")<Explained> {}

export const budgetSpent = (usd: number): BudgetExceeded =>
  new BudgetExceeded({
    message: `The thread has spent its budget of $${usd}. Raise or clear budgetUsd with thread.update.`,
  })
