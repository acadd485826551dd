import { homedir } from "node:os"

/** Reads a leading `~` as the home folder. */
export const expandHome = (path: string): string => path.replace(/^~(?=$|[/\\])/, () => homedir())
