import { lastStage, type Measured, type Results } from "../history/results.ts"
import { median } from "../processes/timing.ts"
import { LABELS } from "../subjects/subject.ts"
import { CURVES } from "./curves.ts"
import { figure } from "./figures.ts"
import { type Judgement, judge, TARGET_TURNS, TARGETS } from "./targets.ts"

type Row = ReadonlyArray<string>

/** The first row is the heading. */
const layOut = (rows: ReadonlyArray<Row>, markdown: boolean): string => {
  const [heading = [], ...body] = markdown ? rows.map((row) => row.map((cell) => cell.replaceAll("|", "\\|"))) : rows
  const widths = heading.map((_, column) => Math.max(3, ...[heading, ...body].map((row) => row[column]?.length ?? 0)))
  return [heading, widths.map((width) => "-".repeat(width)), ...body]
    .map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)))
    .map((cells) => (markdown ? `| ${cells.join(" | ")} |` : cells.join("  ").trimEnd()))
    .join("\n")
}

const showRatio = ({ ratio }: Judgement): string =>
  ratio !== null && Number.isFinite(ratio) ? `${figure(ratio)}×` : ""

const targetRows = (subjects: ReadonlyArray<Measured>, turns: number): ReadonlyArray<Row> => {
  const hasFloor = subjects.some(({ name }) => name === "floor")
  return [
    [
      `At ${figure(turns)} turns`,
      ...subjects.map(({ name, version }) => `${LABELS[name]} ${version}`),
      ...["Ratio", "Target", "Verdict"],
      ...(hasFloor ? ["The floor's ratio"] : []),
    ],
    ...TARGETS.map((target) => {
      const judgement = judge(target, subjects)
      const figures = subjects.map((subject) => target.show(target.of(subject)))
      const ofFloor = hasFloor ? [showRatio(judge(target, subjects, "floor"))] : []
      return [target.name, ...figures, showRatio(judgement), target.goal, judgement.verdict, ...ofFloor]
    }),
  ]
}

const curveRows = (subjects: ReadonlyArray<Measured>, lengths: ReadonlyArray<number>): ReadonlyArray<Row> => [
  ["Milliseconds", "Subject", ...lengths.map((turns) => `${figure(turns)} turns`)],
  ...CURVES.flatMap(({ operation, title }) =>
    subjects.map(({ name, stages }, index) => [
      index === 0 ? title : "",
      LABELS[name],
      ...stages.map((stage) => figure(median(stage[operation]))),
    ]),
  ),
]

const disturbances = (subjects: ReadonlyArray<Measured>): ReadonlyArray<string> =>
  subjects.flatMap(({ name, stages }) => {
    const lengths = stages.filter(({ disturbed }) => disturbed).map(({ turns }) => figure(turns))
    if (lengths.length === 0) return []
    return `The machine was busy while ${LABELS[name]} was sampled at ${lengths.join(" and ")} turns. Those times may be too long.`
  })

export const historyTables = (subjects: ReadonlyArray<Measured>, markdown: boolean): ReadonlyArray<string> => {
  const [first] = subjects
  if (first === undefined) return []
  const lengths = first.stages.map(({ turns }) => turns)
  const { turns } = lastStage(first)
  return [
    layOut(targetRows(subjects, turns), markdown),
    ...(turns === TARGET_TURNS ? [] : [`The targets are set for ${figure(TARGET_TURNS)} turns, not for this length.`]),
    layOut(curveRows(subjects, lengths), markdown),
    ...disturbances(subjects),
  ]
}

const verdictOf = ({ target, met }: Results["scale"][number]): string => {
  if (met === null) return "not judged"
  if (!met) return "MISSED"
  return target === "" ? "" : "met"
}

export const scaleTables = (scale: Results["scale"], markdown: boolean): ReadonlyArray<string> => {
  const rows = scale.map((result) => [result.name, result.measured, result.target, verdictOf(result)])
  return rows.length === 0 ? [] : [layOut([["Scale", "Measured", "Target", "Verdict"], ...rows], markdown)]
}
