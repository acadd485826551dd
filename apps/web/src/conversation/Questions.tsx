import type { AgentRequest, Question, Reply } from "heddle/contracts"
import { type ReactNode, useId, useState } from "react"
import { Button } from "../controls/Button.tsx"
import { onFirstClick } from "../controls/firstClick.ts"
import { type Answer, keepAnswers, keptAnswers } from "./answers.ts"

const UNANSWERED: Answer = { chosen: [], typed: "" }

const listOf = ({ chosen, typed }: Answer = UNANSWERED): ReadonlyArray<string> =>
  typed.trim() === "" ? chosen : [...chosen, typed]

interface FieldProps {
  readonly question: Question
  readonly answer: Answer | undefined
  readonly onChange: (answer: Answer) => void
}

const Field = ({ question, answer: { chosen, typed } = UNANSWERED, onChange }: FieldProps): ReactNode => {
  const name = useId()
  const { header, options, multiSelect, isSecret } = question
  const choose = (label: string, checked: boolean): void => {
    if (!multiSelect) onChange({ chosen: [label], typed: "" })
    else onChange({ chosen: checked ? [...chosen, label] : chosen.filter((other) => other !== label), typed })
  }
  const ownAnswer = options.length > 0 ? "Another answer" : "Your answer"
  return (
    <fieldset className="conversation-question">
      <legend>
        {header && <span className="muted">{header} · </span>}
        {question.question}
      </legend>
      {options.map(({ label, description }) => (
        <label key={label}>
          <input
            type={multiSelect ? "checkbox" : "radio"}
            name={name}
            checked={chosen.includes(label)}
            onChange={({ target }) => choose(label, target.checked)}
          />
          <span>
            {label} {description && description !== label && <span className="muted">{description}</span>}
          </span>
        </label>
      ))}
      <input
        type={isSecret ? "password" : "text"}
        autoComplete={isSecret ? "off" : undefined}
        aria-label={ownAnswer}
        placeholder={ownAnswer}
        value={typed}
        onChange={({ target }) => onChange({ chosen: multiSelect ? chosen : [], typed: target.value })}
      />
    </fieldset>
  )
}

interface QuestionsProps {
  readonly request: AgentRequest
  readonly pending: boolean
  readonly onReply: (reply: Reply) => void
}

export const Questions = ({ request, pending, onReply }: QuestionsProps): ReactNode => {
  const { questions = [] } = request
  const [given, setGiven] = useState(() => keptAnswers(request))
  const give = (questionId: string, answer: Answer): void => {
    const next = new Map(given).set(questionId, answer)
    setGiven(next)
    // What is kept lies in the browser's storage, and may end up in the draft of a message.
    const isSecret = (id: string): boolean => questions.some((question) => question.id === id && question.isSecret)
    keepAnswers(request, new Map([...next].filter(([id]) => !isSecret(id))))
  }
  const answers = questions.map(({ id }) => [id, listOf(given.get(id))] as const)
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault()
        onReply({ answers: Object.fromEntries(answers) })
      }}
    >
      {questions.map((question) => (
        <Field
          key={question.id}
          question={question}
          answer={given.get(question.id)}
          onChange={(answer) => give(question.id, answer)}
        />
      ))}
      <div className="actions">
        <Button kind="quiet" disabled={pending} onClick={onFirstClick(() => onReply({ decision: "decline" }))}>
          Decline
        </Button>
        <Button kind="primary" type="submit" disabled={pending || answers.some(([, list]) => list.length === 0)}>
          Answer
        </Button>
      </div>
    </form>
  )
}
