import "./session.css"
import { Unauthorized } from "heddle/client"
import { type ReactNode, useState } from "react"
import { Button } from "../controls/Button.tsx"
import { Failure } from "../controls/Failure.tsx"
import icon from "../styles/icon.svg"
import { tokenIn } from "./link.ts"

/** The server's own message is written for programs. */
const REFUSED = { message: "The server refused that token. It may have been started with another one." }

interface SignInProps {
  readonly error: Error | null
  readonly onSubmit: (token: string) => void
}

export const SignIn = ({ error, onSubmit }: SignInProps): ReactNode => {
  const [text, setText] = useState("")
  return (
    <main className="session-page">
      <form
        className="session-card stack"
        onSubmit={(event) => {
          event.preventDefault()
          onSubmit(tokenIn(text))
        }}
      >
        <img src={icon} alt="" width={36} height={36} />
        <h1>Sign in to Heddle</h1>
        <p className="muted">
          Open the link that <code>heddle serve</code> prints on a terminal, or paste it here. The token alone works
          too: it is <code>HEDDLE_TOKEN</code>, or else the file <code>token</code> in the data folder.
        </p>
        <label className="field">
          <span>Token</span>
          <input
            type="password"
            required
            // biome-ignore lint/a11y/noAutofocus: the page has nothing else to do
            autoFocus
            autoComplete="off"
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </label>
        <Failure error={error instanceof Unauthorized ? REFUSED : error} />
        <Button kind="primary" type="submit">
          Sign in
        </Button>
      </form>
    </main>
  )
}

export const Connecting = ({ error }: { readonly error: Error | null }): ReactNode => (
  <main className="session-page">
    <div className="placeholder">
      <p role="status">Connecting…</p>
      <Failure error={error} />
    </div>
  </main>
)
