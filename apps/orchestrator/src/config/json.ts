import { LIMITS, overLimit } from "@heddle/contracts"
import * as Either from "effect/Either"
import { type Node, parseTree, printParseErrorCode, visit } from "jsonc-parser"

export interface JsonFault {
  readonly line: number
  readonly column: number
  readonly message: string
}

/** The text of a file in UTF-8 or, as Windows tools save it, UTF-16. Undefined if it is in neither. */
export const decodeText = (bytes: Uint8Array): string | undefined => {
  // JSON starts with an ASCII character, so a zero byte gives UTF-16 away even without a byte order mark.
  const littleEndian = (bytes[0] === 0xff && bytes[1] === 0xfe) || bytes[1] === 0
  const bigEndian = (bytes[0] === 0xfe && bytes[1] === 0xff) || bytes[0] === 0
  const decoder = new TextDecoder(littleEndian ? "utf-16le" : bigEndian ? "utf-16be" : "utf-8", { fatal: true })
  return Either.getOrUndefined(Either.try(() => decoder.decode(bytes)))
}

const SYNTAX = { allowTrailingComma: true }

/** None quotes the text at the fault, which may hold a key. */
const COMPLAINTS: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  InvalidSymbol: "Expected a name or a string in double quotes, a number, true, false or null.",
  PropertyNameExpected: "Expected a name in double quotes.",
  ValueExpected: "Expected a value, such as a string in double quotes.",
  ColonExpected: 'Expected ":".',
  CommaExpected: 'Expected ",".',
  CloseBraceExpected: 'Expected "}".',
  CloseBracketExpected: 'Expected "]".',
  EndOfFileExpected: "Expected the end of the file.",
  UnexpectedEndOfComment: 'This comment has no closing "*/".',
  UnexpectedEndOfString: "This string has no closing quote.",
  InvalidUnicode: "Unknown escape in this string. Write a backslash as \\\\.",
  InvalidEscapeCharacter: "Unknown escape in this string. Write a backslash as \\\\.",
  InvalidCharacter: "This string holds a tab or another control character. Write a tab as \\t.",
}

class Fault extends Error implements JsonFault {
  readonly line: number
  readonly column: number

  /** The parser counts from 0. */
  constructor(message: string, line: number, column: number) {
    super(message)
    this.line = line + 1
    this.column = column + 1
  }
}

/** Throws at the first fault. A repeated name is one, since it would replace the earlier silently. */
const check = (text: string): void => {
  const open: Array<Set<string>> = []
  const enter = (_offset: number, _length: number, line: number, column: number): void => {
    if (open.push(new Set()) > LIMITS.jsonDepth)
      throw new Fault(`This is nested too deeply: ${overLimit("jsonDepth")}.`, line, column)
  }
  const leave = (): void => void open.pop()
  visit(
    text,
    {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: leave,
      onArrayEnd: leave,
      onObjectProperty: (name, _offset, _length, line, column) => {
        if (open.at(-1)?.has(name)) throw new Fault(`${JSON.stringify(name)} is given twice. Keep one.`, line, column)
        open.at(-1)?.add(name)
      },
      onError: (code, _offset, _length, line, column) => {
        throw new Fault(COMPLAINTS[printParseErrorCode(code)] ?? "This is not a number.", line, column)
      },
    },
    SYNTAX,
  )
}

const valueAt = (node: Node | undefined): unknown => {
  if (node?.type === "array") return node.children?.map(valueAt)
  if (node?.type !== "object") return node?.value
  const fields = (node.children ?? []).map(({ children: [name, value] = [] }) => [name?.value, valueAt(value)])
  return Object.fromEntries(fields.filter(([, value]) => value !== null))
}

/** Parses JSON with comments and trailing commas, leaving out the fields that are null. */
export const parseJson = (text: string): Either.Either<unknown, JsonFault> => {
  try {
    check(text)
  } catch (error) {
    if (error instanceof Fault) return Either.left(error)
    throw error
  }
  return Either.right(valueAt(parseTree(text, [], SYNTAX)))
}
