import type { ShellRow } from "heddle/contracts"
import { Check, GitMerge } from "lucide-react"
import { type ReactNode, useState } from "react"
import { Button } from "../controls/Button.tsx"
import { titleOf } from "../format/names.ts"
import { hrefOf } from "../shell/route.ts"
import { isAtRest } from "../threads/status.tsx"
import { MergeDialog } from "./MergeDialog.tsx"

export const MergeButton = ({ fork, parent }: { readonly fork: ShellRow; readonly parent: ShellRow }): ReactNode => {
  const [open, setOpen] = useState(false)
  const [mergedAt, setMergedAt] = useState<number | null>(null)
  const onMerged = (): void => {
    setOpen(false)
    setMergedAt(fork.sequence)
  }
  return mergedAt === fork.sequence ? (
    <p className="compare-merged" role="status">
      <Check size={15} aria-hidden /> Merged into{" "}
      <a className="truncated" href={hrefOf({ view: "conversation", threadId: parent.id })}>
        {titleOf(parent)}
      </a>
    </p>
  ) : (
    <>
      <Button icon={GitMerge} disabled={!isAtRest(fork)} onClick={() => setOpen(true)}>
        Merge back
      </Button>
      {open && <MergeDialog fork={fork} parent={parent} onMerged={onMerged} onClose={() => setOpen(false)} />}
    </>
  )
}
