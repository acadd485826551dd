import type { LiveThread } from "heddle/client"
import type { AgentRequest, Reply } from "heddle/contracts"
import { MessageCircleQuestion, ShieldQuestion } from "lucide-react"
import type { ReactNode } from "react"
import { Button } from "../controls/Button.tsx"
import { Failure } from "../controls/Failure.tsx"
import { onFirstClick } from "../controls/firstClick.ts"
import { Changes } from "../items/FileChanges.tsx"
import { asText, Verbatim } from "../items/Verbatim.tsx"
import { newId, useHeddle } from "../session/heddle.ts"
import { send, useAction } from "../session/useAction.ts"
import { deliverAnswers } from "./answers.ts"
import { Questions } from "./Questions.tsx"

const titleOf = ({ kind, toolName }: AgentRequest): string => {
  if (kind === "question") return "The agent has a question"
  if (kind === "command") return "Run this command?"
  if (kind === "file_change") return "Make this change?"
  return toolName ? `Use ${toolName}?` : "Allow this?"
}

interface RequestProps {
  readonly store: LiveThread
  readonly request: AgentRequest
}

export const Request = ({ store, request }: RequestProps): ReactNode => {
  const heddle = useHeddle()
  const { run, pending, error } = useAction()
  const { id: requestId, threadId, kind, reason, command, cwd, changes, input, access = [] } = request
  const reply = (response: Reply): Promise<void> => {
    const respond = () =>
      send(heddle, { type: "request.respond", commandId: newId(), threadId, requestId, ...response })
    return run("answers" in response ? () => deliverAnswers(store, request, respond) : respond)
  }
  const Icon = kind === "question" ? MessageCircleQuestion : ShieldQuestion

  return (
    <section className="conversation-request stack" aria-label={kind === "question" ? "Question" : "Approval"}>
      <h2>
        <Icon size={16} aria-hidden />
        {titleOf(request)}
      </h2>
      {reason && <p>{reason}</p>}
      {command !== undefined && <Verbatim label="Command" text={command} />}
      {cwd && (
        <p className="muted">
          In <code>{cwd}</code>
        </p>
      )}
      {changes && <Changes changes={changes} />}
      {input !== undefined && <Verbatim label="Input" text={asText(input)} />}
      {access.map(({ kind: right, target }) => (
        <p key={`${right} ${target}`}>
          <strong>This also gives it {right} access</strong> to{" "}
          {target === undefined ? "everything" : <code>{target}</code>}
        </p>
      ))}
      {kind === "question" ? (
        <Questions request={request} pending={pending} onReply={reply} />
      ) : (
        <div className="actions">
          <Button kind="quiet" disabled={pending} onClick={onFirstClick(() => reply({ decision: "decline" }))}>
            Decline
          </Button>
          <Button disabled={pending} onClick={onFirstClick(() => reply({ decision: "acceptForSession" }))}>
            Accept for session
          </Button>
          <Button kind="primary" disabled={pending} onClick={onFirstClick(() => reply({ decision: "accept" }))}>
            Accept
          </Button>
        </div>
      )}
      <Failure error={error} />
    </section>
  )
}
