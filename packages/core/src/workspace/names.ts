const NAMED = 20

/** Paths or ids for a message, quoted, and no more of them than a person would read. */
export const listNames = (names: ReadonlyArray<string>): string => {
  const named = names
    .slice(0, NAMED)
    .map((name) => JSON.stringify(name))
    .join(", ")
  return names.length > NAMED ? `${named} and ${names.length - NAMED} more` : named
}
