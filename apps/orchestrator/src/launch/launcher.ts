#!/usr/bin/env node
// A third of a start went into compiling, and Node 20 caches no compiled modules. So the program is one script.
import { createRequire } from "node:module"
import { fileURLToPath } from "node:url"
import { compile } from "./compile.ts"
import { warm } from "./warm.ts"

/** The build fills it in: the bundle of main.ts, from this file. */
declare const PROGRAM: string

/** A cache holds only the code that has run, so each command has its own. Help runs little of a command's code. */
const purposeOf = (words: ReadonlyArray<string>): string => {
  const [first = ""] = words
  if (words.includes("--help") || words.includes("-h")) return "help"
  if (words.includes("serve")) return "serve"
  return /^[a-z][a-z-]{0,15}$/.test(first) ? first : "other"
}

const purpose = purposeOf(process.argv.slice(2))
const { script, keep } = compile(fileURLToPath(new URL(PROGRAM, import.meta.url)), purpose)
if (purpose === "serve") warm.subscribe(keep)
// A command that failed has stopped early, and its name may be a slip of the finger.
else process.once("exit", (code) => code === 0 && keep())

script.runInThisContext()(createRequire(import.meta.url), (name: string) => import(name), import.meta.url)
