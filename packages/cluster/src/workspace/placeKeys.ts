import { sep } from "node:path"
import type { Place } from "@heddle/core/ports"

const HOME = "home:/"
const DATA = "data:"

/** Names a place alike on every runner, wherever each has mounted the shared folder. Related keys are prefixes. */
export const keyOf = (realShared: string, { path, inData }: Place): string => {
  const key = path.startsWith(realShared) ? HOME + path.slice(realShared.length) : (inData ? DATA : "") + path
  return key.replaceAll(sep, "/")
}

export const isInHome = (key: string): boolean => key.startsWith(HOME)

export const placeAt = (realShared: string, key: string): Place => {
  const native = (path: string) => path.replaceAll("/", sep)
  if (isInHome(key)) return { path: realShared + native(key.slice(HOME.length)), inData: true }
  const inData = key.startsWith(DATA)
  return { path: native(inData ? key.slice(DATA.length) : key), inData }
}

export const privateFolderKey = (name: string): string => `${HOME}folders/${name}/`

/** The keys of the folders around one, outermost first. */
export const keysAround = (key: string): ReadonlyArray<string> =>
  Array.from(key.slice(0, -1).matchAll(/\//g), ({ index }) => key.slice(0, index + 1))
