import { homedir } from "node:os"
import { isAbsolute, join } from "node:path"

/** Heddle's folder in the place where the platform keeps a user's application data. */
export const defaultDataFolder = (): string => {
  if (process.platform === "darwin") return join(homedir(), "Library", "Application Support", "heddle")
  if (process.platform === "win32")
    return join(process.env.LOCALAPPDATA || join(homedir(), "AppData", "Local"), "heddle")
  // The XDG specification says to ignore a relative path.
  const xdg = process.env.XDG_DATA_HOME ?? ""
  return join(isAbsolute(xdg) ? xdg : join(homedir(), ".local", "share"), "heddle")
}
