import { parseArgs } from "node:util"
import { PEER_NAMES, SUBJECT_NAMES, type SubjectName } from "./subjects/subject.ts"

const FEWEST_TURNS = 5
const MOST_TURNS = 10_000

export const USAGE = `npm run bench -- [options]

  --peers          Also measure opencode, LangGraph, the Durable Streams server and the floor. Installs them once.
  --install-only   Install the peers and build the release, and measure nothing.
  --only NAMES     Only these subjects and scale benchmarks, with commas between. "scale" is all of the latter
                   but "cluster" and "release-postgres", which need PostgreSQL. "release" compares with 9181080.
  --turns N        The length of the thread: 1000, or 100 with --quick.
  --quick          Fewer samples and smaller sizes.
  --json FILE      Write every sample to FILE.
  --from FILE      Measure nothing, and report what --json wrote.
  --markdown       Print the tables as Markdown.
  --chart          Write docs/benchmarks.svg.
  --help           Print this.`

export interface Options {
  readonly subjects: ReadonlyArray<SubjectName>
  readonly scale: ReadonlyArray<string>
  readonly turns: number
  readonly quick: boolean
  readonly peers: boolean
  readonly installOnly: boolean
  readonly json: string | undefined
  readonly from: string | undefined
  readonly markdown: boolean
  readonly chart: boolean
  readonly help: boolean
}

const flag = { type: "boolean" } as const
const value = { type: "string" } as const
const MEASURING = { peers: flag, "install-only": flag, only: value, turns: value, quick: flag, json: value }
const REPORTING = { from: value, markdown: flag, chart: flag, help: flag }

const parseTurns = (text: string): number => {
  const turns = /^\d+$/.test(text) ? Number(text) : 0
  if (turns >= FEWEST_TURNS && turns <= MOST_TURNS) return turns
  throw new Error(`--turns takes a whole number from ${FEWEST_TURNS} to ${MOST_TURNS}, not "${text}".`)
}

const parseNames = (text: string, known: ReadonlyArray<string>): ReadonlyArray<string> => {
  const names = text.split(",").map((name) => name.trim())
  const unknown = names.find((name) => !known.includes(name))
  if (unknown === undefined) return names
  throw new Error(`--only does not know "${unknown}". Choose from: ${known.join(", ")}.`)
}

/** Throws on a bad option, so that it is not found out after minutes of measuring. */
export const parseOptions = (
  args: ReadonlyArray<string>,
  scaleNames: ReadonlyArray<string>,
  onlyByName: ReadonlyArray<string> = [],
): Options => {
  const { values } = parseArgs({ args: [...args], options: { ...MEASURING, ...REPORTING } })
  const { peers = false, quick = false, markdown = false, chart = false, help = false, json, from } = values

  const measuring = Object.keys(values).find((name) => name in MEASURING)
  if (from !== undefined && measuring !== undefined) {
    throw new Error(`--from reports an earlier run, so it does not go with --${measuring}.`)
  }

  const everything = [...(peers ? SUBJECT_NAMES : ["heddle"]), "scale"]
  const names =
    values.only === undefined ? everything : parseNames(values.only, [...SUBJECT_NAMES, "scale", ...scaleNames])
  const subjects = SUBJECT_NAMES.filter((name) => names.includes(name))
  const peer = PEER_NAMES.find((name) => names.includes(name))
  if (peer !== undefined && !peers) throw new Error(`${peer} is a peer: add --peers.`)

  const turns = parseTurns(values.turns ?? (quick ? "100" : "1000"))
  if (chart && (subjects.length === 0 || turns < 15)) throw new Error("--chart needs a subject, and 15 turns or more.")

  const scale = scaleNames.filter(
    (name) => names.includes(name) || (names.includes("scale") && !onlyByName.includes(name)),
  )
  if (peers && peer === undefined && scale.length === 0) {
    throw new Error("--only names no peer: name one, or leave out --peers.")
  }
  return {
    subjects,
    peers,
    scale,
    turns,
    quick,
    installOnly: values["install-only"] ?? false,
    json,
    from,
    markdown,
    chart,
    help,
  }
}
