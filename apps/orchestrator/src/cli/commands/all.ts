import { backup } from "./backup.ts"
import { compact } from "./compact.ts"
import { context } from "./context.ts"
import { cost } from "./cost.ts"
import { remove } from "./delete.ts"
import { demo } from "./demo.ts"
import { diff } from "./diff.ts"
import { doctor } from "./doctor.ts"
import { exportThread } from "./export.ts"
import { fan } from "./fan.ts"
import { fork } from "./fork.ts"
import { gc } from "./gc.ts"
import { importSessions } from "./import.ts"
import { interrupt } from "./interrupt.ts"
import { list } from "./list.ts"
import { merge } from "./merge.ts"
import { migrate } from "./migrate.ts"
import { create } from "./new.ts"
import { newEpoch } from "./newEpoch.ts"
import { rebuild } from "./rebuild.ts"
import { restore } from "./restore.ts"
import { resume } from "./resume.ts"
import { rollback } from "./rollback.ts"
import { saved } from "./saved.ts"
import { search } from "./search.ts"
import { send } from "./send.ts"
import { serve } from "./serve.ts"
import { show } from "./show.ts"
import { tree } from "./tree.ts"
import { update } from "./update.ts"
import { verify } from "./verify.ts"

export const commands = [
  create,
  send,
  show,
  list,
  search,
  tree,
  diff,
  fork,
  fan,
  merge,
  rollback,
  saved,
  compact,
  interrupt,
  resume,
  update,
  remove,
  context,
  cost,
  exportThread,
  importSessions,
  serve,
  doctor,
  demo,
  verify,
  rebuild,
  gc,
  backup,
  restore,
  migrate,
  newEpoch,
]
