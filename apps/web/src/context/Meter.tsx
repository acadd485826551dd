import type { ThreadContext } from "heddle/contracts"
import type { ReactNode } from "react"
import { formatCount } from "../format/figures.ts"
import { modelNameOf } from "../format/names.ts"
import { formatShare } from "./shares.ts"

const NEARLY_FULL = 0.8

export const Meter = ({ context }: { readonly context: ThreadContext }): ReactNode => {
  const { instanceId, model, used, usable, estimated, source } = context
  const filled = usable ? used / usable : null
  const count = `${estimated && used > 0 ? "About " : ""}${formatCount(used)}`
  const room = usable ? `of ${formatCount(usable)} tokens` : "tokens, in a window of unknown size"

  return (
    <div className="context-meter" data-tone={filled !== null && filled >= NEARLY_FULL ? "warn" : undefined}>
      <p className="context-count figure">
        <strong>{count}</strong> <span className="muted">{room}</span>
        {filled !== null && <span className="context-filled">{formatShare(filled)} full</span>}
      </p>
      {usable ? (
        <>
          <meter
            className="for-screen-readers"
            aria-label="Tokens in the window"
            aria-valuetext={`${count} ${room}`}
            max={usable}
            value={used}
          />
          <div className="context-track" aria-hidden>
            <span style={{ width: `${(used / usable) * 100}%` }} />
          </div>
        </>
      ) : null}
      <p className="context-note">
        On {modelNameOf({ instanceId, model: model ?? undefined })}.
        {filled !== null &&
          (source === "request"
            ? " Automatic compaction sets in when the bar is full."
            : " An agent program may compact by itself well before the bar is full.")}
      </p>
    </div>
  )
}
