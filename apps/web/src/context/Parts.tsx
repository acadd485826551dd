import type { ContextPart, ThreadContext } from "heddle/contracts"
import { type ReactNode, useMemo } from "react"
import { Virtuoso } from "react-virtuoso"
import { formatCount } from "../format/figures.ts"
import { describeKind, formatShare, sharesOf } from "./shares.ts"

const rowOf = (_index: number, { kind, preview, tokens }: ContextPart): ReactNode => {
  const { label, series } = describeKind(kind)
  return (
    <div className="context-part">
      <span className="context-key" data-series={series}>
        {label}
      </span>
      <span className="truncated" title={preview}>
        {preview}
      </span>
      <span className="muted figure">
        {formatCount(tokens)}
        <span className="for-screen-readers"> tokens</span>
      </span>
    </div>
  )
}

const Shares = ({ parts }: Pick<ThreadContext, "parts">): ReactNode => {
  const shares = useMemo(() => sharesOf(parts), [parts])
  return (
    <>
      <div className="context-track" aria-hidden>
        {shares.map(({ series, share }) => (
          <span key={series} data-series={series} style={{ width: `${share * 100}%` }} />
        ))}
      </div>
      <ul className="context-legend" aria-label="Shares of the context">
        {shares.map(({ label, series, share }) => (
          <li key={series} className="context-key" data-series={series}>
            {label} <span className="muted figure">{formatShare(share)}</span>
          </li>
        ))}
      </ul>
    </>
  )
}

interface PartsProps {
  readonly context: ThreadContext
  readonly scroller: HTMLElement
}

export const Parts = ({ context: { parts, source }, scroller }: PartsProps): ReactNode => (
  <section aria-label="What the model sees next">
    <header>
      <h2>What the model sees next</h2>
      {parts.length > 0 && <span className="context-note">Estimated tokens</span>}
    </header>
    {source !== "request" && (
      <p className="context-note">This agent builds its own requests, so the parts are an estimate.</p>
    )}
    {parts.length === 0 ? (
      <p className="placeholder">Nothing yet.</p>
    ) : (
      <>
        <Shares parts={parts} />
        <Virtuoso customScrollParent={scroller} data={parts} itemContent={rowOf} increaseViewportBy={600} />
      </>
    )}
  </section>
)
