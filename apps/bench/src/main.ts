import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { availableParallelism, cpus, totalmem } from "node:os"
import { join, resolve } from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { measureHistory } from "./history/measure.ts"
import { Results } from "./history/results.ts"
import { type Options, parseOptions, USAGE } from "./options.ts"
import { root } from "./processes/paths.ts"
import { chart } from "./report/chart.ts"
import { historyTables, scaleTables } from "./report/tables.ts"
import { scaleBenchmarks } from "./scale/index.ts"
import { buildRelease, installPeers } from "./subjects/install.ts"

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

const progress = (line: string): void => console.error(`[${process.uptime().toFixed(0).padStart(4)} s] ${line}`)

const print = (blocks: ReadonlyArray<string>): void => {
  for (const block of blocks) console.log(`${block}\n`)
}

/** npm runs a script in the project's root, but a path is meant from where it was typed. */
const typedPath = (path: string): string => resolve(process.env.INIT_CWD ?? ".", path)

const describeMachine = (): string => {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`
  return `${hardware}, ${process.platform} ${process.arch}, Node ${process.versions.node}`
}

const reportHistory = ({ machine, quick, subjects }: Results, options: Options): void => {
  print([quick ? `${machine}. A quick run, with few samples.` : machine, ...historyTables(subjects, options.markdown)])
  if (options.chart)
    writeFileSync(join(root, "docs", "benchmarks.svg"), chart(subjects.filter(({ name }) => name !== "floor")))
}

const reportEarlier = (file: string, options: Options): void => {
  const results = Schema.decodeOption(Schema.parseJson(Results))(readFileSync(file, "utf8"))
  if (Option.isNone(results)) throw new Error(`${file} is not a file that --json wrote.`)
  reportHistory(results.value, options)
  print(scaleTables(results.value.scale, options.markdown))
}

/** Leaves an earlier run in the file until there is a new one. */
const checkWritable = (file: string): void => {
  try {
    appendFileSync(file, "")
  } catch (error) {
    throw new Error(`--json cannot write its file: ${messageOf(error)}`)
  }
}

const measure = async (options: Options): Promise<void> => {
  const { quick, peers, subjects } = options
  const file = options.json === undefined ? null : typedPath(options.json)
  if (file !== null) checkWritable(file)
  if (peers) installPeers(progress)

  const measured = subjects.length === 0 ? [] : await measureHistory(options, progress)
  const scale: Array<Results["scale"][number]> = []
  const results: Results = { machine: describeMachine(), quick, subjects: measured, scale }

  // Saved after each part, so that a later failure loses none of it.
  const save = (): void => {
    if (file !== null) writeFileSync(file, `${JSON.stringify(results, null, 2)}\n`)
  }
  save()
  reportHistory(results, options)

  for (const benchmark of scaleBenchmarks.filter(({ name }) => options.scale.includes(name))) {
    progress(`Running ${benchmark.name}`)
    try {
      scale.push(...(await benchmark.run({ quick, peers })))
    } catch (error) {
      scale.push({ name: benchmark.name, measured: "failed", target: "", met: false })
      progress(`${benchmark.name} failed: ${messageOf(error)}`)
      process.exitCode = 1
    }
    save()
  }
  print(scaleTables(scale, options.markdown))
}

const install = (): void => {
  installPeers(progress)
  buildRelease()
}

const main = async (): Promise<void> => {
  const scaleNames = scaleBenchmarks.map(({ name }) => name)
  const onlyByName = scaleBenchmarks.flatMap(({ name, onlyByName }) => (onlyByName ? name : []))
  const options = parseOptions(process.argv.slice(2), scaleNames, onlyByName)
  if (options.help) console.log(`${USAGE}\n\nScale benchmarks: ${scaleNames.join(", ")}`)
  else if (options.installOnly) install()
  else if (options.from !== undefined) reportEarlier(typedPath(options.from), options)
  else await measure(options)
}

// Exiting is what ends the subjects and removes their scratch folders.
process.on("SIGINT", () => process.exit(130)).on("SIGTERM", () => process.exit(143))

await main().catch((error: unknown) => {
  console.error(messageOf(error))
  process.exit(1)
})
