import * as Effect from "effect/Effect"
import { createIsolatedFolder, removeIsolatedFolder } from "../../src/workspace/worktrees/index.ts"
import { type Files, makeWorld } from "../snapshots/world.ts"

export const makeForkWorld = (files: Files = {}) => {
  const world = makeWorld(files)
  const { data } = world
  const create = (threadId: string, sourceFolder = world.folder) =>
    Effect.runPromise(createIsolatedFolder({ data, threadId, sourceFolder }))
  return Object.assign(world, {
    create,
    remove: (threadId: string) => Effect.runPromise(removeIsolatedFolder({ data, threadId })),
    /** Creates the folder and fills it with the source's files, as a fork does. */
    fork: async (threadId: string, source = world.folder) => {
      const to = await world.capture(source)
      const made = await create(threadId, source)
      await Effect.runPromise(world.snapshots.apply(made.folder, { from: await world.capture(made.folder), to }))
      return made
    },
    branches: () => world.git("for-each-ref --format=%(refname:short) refs/heads/heddle*/**").split("\n").slice(0, -1),
    worktrees: () =>
      world
        .git("worktree list --porcelain")
        .match(/(?<=^worktree ).*/gm)
        ?.slice(1),
  })
}
