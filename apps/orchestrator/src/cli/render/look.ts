type Paint = (text: string) => string

/** How text may appear on one output. Renderers take it as an argument, which keeps them pure. */
export interface Look extends Record<"bold" | "dim" | "red" | "green" | "yellow" | "cyan", Paint> {
  readonly columns: number
}

const PIPE_COLUMNS = 120

export const lookOf = (output: { readonly colour: boolean; readonly columns?: number | undefined }): Look => {
  const paint =
    (on: number, off: number): Paint =>
    (text) =>
      output.colour && text !== "" ? `\x1b[${on}m${text}\x1b[${off}m` : text
  return {
    columns: output.columns ?? PIPE_COLUMNS,
    bold: paint(1, 22),
    dim: paint(2, 22),
    red: paint(31, 39),
    green: paint(32, 39),
    yellow: paint(33, 39),
    cyan: paint(36, 39),
  }
}
