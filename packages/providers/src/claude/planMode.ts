export const PLAN_MODE_REFUSAL = "This thread is in plan mode, which changes nothing. Read, search and plan instead."

const READER = /^(cat|cd|find|grep|head|ls|pwd|rg|tail|wc|git (blame|diff|grep|log|ls-files|show|status))( |$)/
const REDIRECTS_OR_EXPANDS = /[<>`$(){}\\\n]/
const WRITING_OPTION = /(^|\s)(--(out|op|ext|pre|hostname)|-(delete|exec|ok|fprint|fls)|-\w*O)/

/**
 * Whether a command is plainly one that reads. In plan mode Claude Code checks that too, but skips
 * its check for whatever the user's settings allow, so a rule such as `Bash(npm *)` would still run.
 */
export const onlyReads = (command: string): boolean => {
  const bare = command.replaceAll("2>/dev/null", "").replace(/["']/g, "")
  if (REDIRECTS_OR_EXPANDS.test(bare) || WRITING_OPTION.test(bare)) return false
  return bare.split(/&&|\|\||[|;&]/).every((part) => READER.test(part.trim()))
}
