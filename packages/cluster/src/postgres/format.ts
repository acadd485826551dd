import { StoreTooNew, StoreUnreadable } from "@heddle/core/ports"
import type { Connection } from "./Connection.ts"
import { migrations } from "./migrations.ts"

const OLDEST_VERSION = 14

export interface ServerFacts {
  readonly version: number
  readonly encoding: string
  /** Those in the schema that Heddle would use. */
  readonly tables: ReadonlyArray<string>
}

/** Why the database cannot hold a store, or null. */
export const objectionTo = ({ version, encoding, tables }: ServerFacts): string | null => {
  if (version < OLDEST_VERSION) return `it runs version ${version}. Heddle needs ${OLDEST_VERSION} or later`
  if (encoding !== "UTF8") return `its encoding is ${encoding}. Create a database with ENCODING 'UTF8'`
  if (tables.length === 0 || tables.includes("heddle_store")) return null
  return `it is not a Heddle store, and has other tables, such as "${tables[0]}". Give Heddle an empty database`
}

/** Zero for an empty database. It changes nothing, and throws if this Heddle cannot use the database. */
export const readFormat = async (connection: Connection, database: string): Promise<number> => {
  const facts = await connection.send(`
    SELECT current_setting('server_version_num')::int / 10000 AS version, current_setting('server_encoding') AS encoding,
      ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1) AS tables`)
  const objection = objectionTo(facts.rows[0])
  if (objection !== null) throw new StoreUnreadable({ message: `Cannot use ${database}: ${objection}.` })
  if (facts.rows[0].tables.length === 0) return 0

  const format: number = (await connection.send("SELECT format FROM heddle_store")).rows[0].format
  if (format <= migrations.length) return format
  throw new StoreTooNew({
    message: `The store in ${database} has format ${format}, and this Heddle reads up to format ${migrations.length}. Upgrade Heddle; the store was not changed.`,
  })
}

export const noStore = (database: string): StoreUnreadable =>
  new StoreUnreadable({ message: `There is no store in ${database}. Check the URL.` })

/** For a process that does not migrate. */
export const requireCurrentFormat = async (connection: Connection, database: string): Promise<void> => {
  const format = await readFormat(connection, database)
  if (format === 0) throw noStore(database)
  if (format < migrations.length)
    throw new StoreUnreadable({
      message: `The store in ${database} has an older format. Start Heddle once to migrate it.`,
    })
}
