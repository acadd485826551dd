import type { Answers, Ask, JsonObject, Question, Reply } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Field, Form } from "./frames.ts"

/* An agent asks its user by a form, `elicitation/create`. Each field of one is a question. */

type Choice = Question["options"][number] & { readonly value: string | boolean }

const YES_OR_NO: ReadonlyArray<Choice> = [
  { label: "Yes", value: true },
  { label: "No", value: false },
]

const choicesOf = ({ type, oneOf, items, enum: plain = items?.enum ?? [] }: Field): ReadonlyArray<Choice> => {
  if (type === "boolean") return YES_OR_NO
  const titled = (oneOf ?? items?.anyOf)?.map(({ const: value, title, ...rest }) => ({ label: title, value, ...rest }))
  return titled ?? plain.map((value) => ({ label: value, value }))
}

const questionFor = (id: string, field: Field, wording: string): Question => ({
  id,
  question: wording,
  ...(field.title !== undefined && { header: field.title }),
  options: choicesOf(field).map(({ value: _, ...option }) => option),
  multiSelect: field.type === "array",
})

const askFor = ({ message, requestedSchema: { properties = {} } }: Form, complaint: string | null): Ask => {
  const fields = Object.entries(properties)
  const reason = complaint === null ? message : `${complaint}\n${message}`
  const questions = fields.map(([id, field]) =>
    questionFor(id, field, field.description ?? (fields.length === 1 ? message : (field.title ?? id))),
  )
  return { kind: "question", reason, questions }
}

/** The value that a person's words stand for, or what they should have been. */
const meaningOf = (field: Field, said: string): Either.Either<string | number | boolean, string> => {
  const choices = choicesOf(field)
  if (choices.length > 0) {
    const choice = choices.find(({ label }) => label === said) ?? choices.find(({ value }) => `${value}` === said)
    return Either.fromNullable(choice?.value, () => `one of ${choices.map(({ label }) => label).join(", ")}`)
  }
  if (field.type !== "number" && field.type !== "integer") return Either.right(said)
  const { minimum = Number.NEGATIVE_INFINITY, maximum = Number.POSITIVE_INFINITY } = field
  const number = Number(said)
  if (field.type === "integer" && !Number.isInteger(number)) return Either.left("a whole number")
  if (!Number.isFinite(number)) return Either.left("a number")
  if (number < minimum) return Either.left(`at least ${minimum}`)
  return number > maximum ? Either.left(`at most ${maximum}`) : Either.right(number)
}

const contentOf = ({ requestedSchema }: Form, answers: Answers): Either.Either<JsonObject, string> => {
  const { properties = {}, required = [] } = requestedSchema
  const entries = Object.entries(properties).flatMap(([id, field]) => {
    const said = (answers[id] ?? []).filter((answer) => answer.trim() !== "")
    const complain = (wanted: string) => `"${field.title ?? id}" must be ${wanted}.`
    if (said.length === 0) return required.includes(id) ? [Either.left(complain("answered"))] : []
    const values = Either.mapLeft(Either.all(said.map((answer) => meaningOf(field, answer))), complain)
    return [Either.map(values, (all) => [id, field.type === "array" ? all : all[0]] as const)]
  })
  return Either.map(Either.all(entries), (pairs) => Object.fromEntries(pairs))
}

export type FormOutcome =
  { readonly action: "accept"; readonly content: JsonObject } | { readonly action: "decline" | "cancel" }

/** Asks until the answers fit the form. */
const askUntilFit = (
  form: Form,
  ask: (ask: Ask) => Effect.Effect<Reply>,
  complaint: string | null = null,
): Effect.Effect<FormOutcome> =>
  Effect.flatMap(ask(askFor(form, complaint)), (reply): Effect.Effect<FormOutcome> => {
    if ("decision" in reply && (reply.decision === "decline" || reply.decision === "cancel")) {
      return Effect.succeed({ action: reply.decision })
    }
    return Either.match(contentOf(form, "answers" in reply ? reply.answers : {}), {
      onLeft: (problem) => askUntilFit(form, ask, problem),
      onRight: (content) => Effect.succeed({ action: "accept", content }),
    })
  })

const CONSENT = { properties: { consent: { type: "boolean" } }, required: ["consent"] } as const

/** A form with no fields asks for consent. That is a question too, so that no mode answers it for the user. */
export const fillIn = (form: Form, ask: (ask: Ask) => Effect.Effect<Reply>): Effect.Effect<FormOutcome> => {
  if (Object.keys(form.requestedSchema.properties ?? {}).length > 0) return askUntilFit(form, ask)
  return Effect.map(askUntilFit({ ...form, requestedSchema: CONSENT }, ask), (outcome): FormOutcome => {
    if (outcome.action !== "accept") return outcome
    return outcome.content.consent === true ? { action: "accept", content: {} } : { action: "decline" }
  })
}
