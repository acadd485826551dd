import { resolve } from "node:path"
import type { Observer } from "@heddle/core"
import { protectFilesIn } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

export const TrajectoryConfig = Schema.Struct({
  dir: Schema.String.pipe(
    Schema.filter((path) => path.trim() !== "" && !path.includes("\0"), { description: "the path of a folder" }),
  ),
})

const RECORDED_FILES = ["*.json", "*.jsonl", "*.json.tmp", ".recorded*"]

/** What records trajectories, if that is asked for. Its code loads only then. */
export const recorderOf = (
  trajectory: typeof TrajectoryConfig.Type | undefined,
  report: (message: string) => Effect.Effect<void> = Effect.logError,
): Observer | undefined =>
  trajectory &&
  ((log) =>
    Effect.flatMap(
      Effect.promise(() => import("@heddle/interchange/recording")),
      ({ startRecorder }) =>
        Effect.zipRight(
          protectFilesIn(log.data, trajectory.dir, RECORDED_FILES),
          startRecorder(log, { dir: resolve(trajectory.dir), report }),
        ),
    ))
