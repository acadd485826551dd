import { readFileSync } from "node:fs"
import { BaseSequencer, type TestSpecification } from "vitest/node"

const isLong = ({ moduleId }: TestSpecification) => readFileSync(moduleId, "utf8").includes("LONG_TEST_MS")

/** Starts the files that ask for the long time limit first, so that none is left to run alone at the end. */
export class LongFirst extends BaseSequencer {
  override async sort(files: Array<TestSpecification>): Promise<Array<TestSpecification>> {
    const sorted = await super.sort(files)
    return [...sorted.filter(isLong), ...sorted.filter((file) => !isLong(file))]
  }
}
