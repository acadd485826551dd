import { type Attachment, NotSupported } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { isImage } from "../history/prompt.ts"
import type { Provider } from "../provider/port.ts"

/** A run with no message is a compaction. */
type Message = { readonly attachments: ReadonlyArray<Attachment> } | undefined

/** Asked when a run is queued, and again when it starts, since the thread may have changed provider in between. */
export const requireCapable = (
  { instanceId, capabilities }: Provider,
  message: Message,
): Effect.Effect<void, NotSupported> => {
  if (message === undefined) {
    if (capabilities.nativeCompaction) return Effect.void
    return new NotSupported({
      field: "strategy",
      message: `strategy: provider "${instanceId}" cannot compact. Fork the thread at an earlier run, or start a new one.`,
    })
  }

  const image = message.attachments.find(({ mimeType }) => isImage(mimeType))
  if (image === undefined || capabilities.images) return Effect.void
  const field = `attachments[${message.attachments.indexOf(image)}]`
  return new NotSupported({
    field,
    message: `${field}: provider "${instanceId}" takes no images. Leave "${image.name}" out, or choose another provider.`,
  })
}
