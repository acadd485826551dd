import type { Database } from "@heddle/core/ports"
import { type StoreOpenError, StoreUnreadable } from "@heddle/core/ports"
import * as Layer from "effect/Layer"
import { type PostgresOptions, postgresLayer } from "./layer.ts"

/** The store for work that no server may run beside. What would help a second server does not help here. */
export const maintenanceLayer = (options: Omit<PostgresOptions, "role">): Layer.Layer<Database, StoreOpenError> =>
  Layer.mapError(postgresLayer({ ...options, role: "alone" }), (error) =>
    error._tag === "DataFolderLocked"
      ? new StoreUnreadable({ message: "The database is in use by another Heddle. Stop every server on it first." })
      : error,
  )
