import * as Schema from "effect/Schema"

const Frame = Schema.Record({ key: Schema.String, value: Schema.Unknown })
const connection = Schema.Int

const Header = Schema.Struct({ transcript: Schema.Literal(1), scenario: Schema.String, agent: Schema.String })
export type Header = typeof Header.Type

const Entry = Schema.Union(
  /** The driver is expected to connect. */
  Schema.Struct({ type: Schema.Literal("connect"), connection }),
  /** The driver is expected to send this. */
  Schema.Struct({ type: Schema.Literal("outbound"), connection, frame: Frame }),
  /** Emitted once everything before it has happened. */
  Schema.Struct({ type: Schema.Literal("inbound"), connection, frame: Frame }),
  Schema.Struct({ type: Schema.Literal("exit"), connection, message: Schema.String }),
  /** The scenario did something here that the agent could notice. What follows waits for it. */
  Schema.Struct({ type: Schema.Literal("mark"), name: Schema.String }),
)
export type Entry = typeof Entry.Type

export interface Transcript {
  readonly header: Header
  readonly entries: ReadonlyArray<Entry>
}

/** What stands in for each text that differs between machines, by name. `workspace` becomes `{{workspace}}`. */
export type Placeholders = Readonly<Record<string, string>>

const insideJson = (text: string): string => JSON.stringify(text).slice(1, -1)

export const formatTranscript = ({ header, entries }: Transcript, placeholders: Placeholders): string => {
  let text = [header, ...entries].map((line) => `${JSON.stringify(line)}\n`).join("")
  // One path may begin with another.
  const longestFirst = Object.entries(placeholders).sort(([, a], [, b]) => b.length - a.length)
  for (const [name, value] of longestFirst) text = text.replaceAll(insideJson(value), `{{${name}}}`)
  return text
}

const decodeLine = <A>(schema: Schema.Schema<A>, line: string | undefined, number: number): A => {
  const decoded = Schema.decodeUnknownEither(Schema.parseJson(schema))(line)
  if (decoded._tag === "Left") throw new Error(`Line ${number} of the transcript is not valid: ${decoded.left.message}`)
  return decoded.right
}

export const parseTranscript = (text: string, placeholders: Placeholders): Transcript => {
  const filled = text.replace(/\{\{(\w+)\}\}/g, (whole, name: string) => insideJson(placeholders[name] ?? whole))
  const [header, ...entries] = filled.trimEnd().split("\n")
  return {
    header: decodeLine(Header, header, 1),
    entries: entries.map((line, index) => decodeLine(Entry, line, index + 2)),
  }
}
