import type { SweepOptions } from "@heddle/core/ports"
import { collectGarbage, Database, StoreUnreadable } from "@heddle/core/ports"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { maintenanceLayer } from "../postgres/layer.ts"
import { homeIdsOf } from "./homeIds.ts"
import { knowsAnyHome } from "./records.ts"

/** gc of a database and one of its homes. In any other folder it would free all that another store needs. */
export const collectOnPostgres = (url: string, folder: string, options: SweepOptions) =>
  Effect.gen(function* () {
    const store = yield* Layer.build(maintenanceLayer({ url, create: false }))
    const ids = yield* homeIdsOf(folder)
    if (!(yield* Context.get(store, Database).read(knowsAnyHome(ids)))) {
      return yield* new StoreUnreadable({
        message: `No server on this database has kept its files in ${folder}, so nothing was freed. Give the --shared or --data that a server had.`,
      })
    }
    return yield* collectGarbage(folder, options, Layer.succeedContext(store))
  }).pipe(Effect.scoped)
