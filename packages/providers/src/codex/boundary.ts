import type { JsonObject } from "@heddle/contracts"
import { privateRootOf } from "@heddle/core"
import * as Predicate from "effect/Predicate"

/** Codex takes a project's rules from its root down. By markers of the user's, that root could lie around a private folder. */
export const withinBoundary = (frame: JsonObject): JsonObject => {
  const { params } = frame
  if (!Predicate.isRecord(params) || !Predicate.isRecord(params.config) || !Predicate.isString(params.cwd)) return frame
  if (privateRootOf(params.cwd) === null) return frame
  return { ...frame, params: { ...params, config: { ...params.config, project_root_markers: [".git"] } } }
}
