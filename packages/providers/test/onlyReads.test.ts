import { assert, it } from "@effect/vitest"
import { onlyReads } from "../src/onlyReads.ts"

it.each([
  "git log --oneline -5",
  "cd src && grep -rn 'a b' . 2>/dev/null | head",
  "find . -name '*.ts'",
  "ls *.ts",
  String.raw`rg -n "open\(|close" src/*.ts`,
  `/bin/bash -lc "nl -ba 'a b.ts' | sed -n '1,200p'"`,
])("%s only reads", (command) => assert.isTrue(onlyReads(command)))

it.each([
  "",
  "npm install",
  "ls; touch a",
  "ls\ntouch a",
  "ls & touch a",
  "cat a > b",
  "cat a 2>/dev/null.txt",
  "ls $(touch a)",
  'ls "`touch a`"',
  "ls 'a",
  "find . '-delete'",
  "find *",
  "git diff --output=a",
  "git -c core.pager=a log",
  "lsof",
  "PATH=. ls",
  "sed -n 1p -i a",
  "sed -n '1w b' a",
  "/bin/bash -c 'rm a'",
  "./bash -c ls",
  String.raw`/bin/bash -c "ls \$(touch a)"`,
])("%j may write", (command) => assert.isFalse(onlyReads(command)))
