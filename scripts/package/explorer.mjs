// Builds the thread explorer into dist/web/.
import { join } from "node:path"
import { dist, root } from "./manifest.mjs"
import { publish } from "./publish.mjs"
import { allEndWith, stampOf } from "./stamp.mjs"

const web = join(dist, "web")
const configFile = "apps/web/vite.config.ts"
const inputs = [configFile, "apps/web/index.html", "apps/web/src", "packages/client/src", "packages/contracts/src"]

export const buildExplorer = async () => {
  const stamp = `<!-- ${await stampOf(inputs)} -->\n`
  if (await allEndWith([join(web, "index.html")], stamp)) return

  // Under a test runner's NODE_ENV, Vite would bundle React's development build.
  process.env.NODE_ENV = "production"
  const { build } = await import("vite")
  const { output } = await build({ configFile: join(root, configFile), logLevel: "warn", build: { write: false } })
  const files = output.map(({ fileName, code, source }) => ({
    path: join(web, fileName),
    contents: fileName === "index.html" ? source + stamp : (code ?? source),
  }))
  await publish(files, join(web, "assets"))
}
