import { Background, ReactFlow, type ReactFlowInstance } from "@xyflow/react"
import "@xyflow/react/dist/base.css"
import { LocateFixed, Maximize, Minus, Plus } from "lucide-react"
import { type FocusEvent, type ReactNode, useMemo, useRef, useState } from "react"
import { IconButton } from "../controls/Button.tsx"
import type { Graph } from "./fold.ts"
import { layOut, type Placed } from "./layout.ts"
import { type FlowEdge, Strand, strandsOf } from "./Strand.tsx"
import { type FlowNode, TreeNodeView } from "./TreeNodeView.tsx"
import { useKeptCentre } from "./useKeptCentre.ts"
import { openingViewport } from "./viewport.ts"

const nodeTypes = { treeNode: TreeNodeView }
const edgeTypes = { strand: Strand }

/** Up to this many, all nodes are in the page, so that Tab and the browser's search reach them. */
const MOST_KEPT_IN_PAGE = 300

const nodeOf = ({ treeNode, x, y, width, height }: Placed): FlowNode => ({
  id: treeNode.id,
  type: "treeNode",
  data: { treeNode },
  position: { x, y },
  width,
  height,
  measured: { width, height },
})

type Flow = ReactFlowInstance<FlowNode, FlowEdge>

export const Canvas = ({ graph, anchorId }: { readonly graph: Graph; readonly anchorId: string }): ReactNode => {
  const frame = useRef<HTMLDivElement>(null)
  const [flow, setFlow] = useState<Flow | null>(null)
  const placed = useMemo(() => layOut(graph, anchorId), [graph, anchorId])
  const nodes = useMemo(() => placed.map(nodeOf), [placed])
  const edges = useMemo(() => strandsOf(graph), [graph])

  useKeptCentre(frame, flow)

  const goHome = (instance: Flow | null): void => {
    if (frame.current) void instance?.setViewport(openingViewport(placed, frame.current.getBoundingClientRect()))
  }

  const followFocus = ({ target }: FocusEvent): void => {
    const node = flow?.getNode(target.closest(".react-flow__node")?.getAttribute("data-id") ?? "")
    const room = frame.current?.getBoundingClientRect()
    if (!flow || !node || !room || !target.matches(":focus-visible")) return
    const { x, y, zoom } = flow.getViewport()
    const { position, width = 0, height = 0 } = node
    const [left, top] = [position.x * zoom + x, position.y * zoom + y]
    if (left >= 0 && top >= 0 && left + width * zoom <= room.width && top + height * zoom <= room.height) return
    void flow.setCenter(position.x + width / 2, position.y + height / 2, { zoom })
  }

  return (
    <div ref={frame} className="tree-canvas" data-ready={flow !== null}>
      <ReactFlow
        aria-label="Tree of runs"
        nodes={nodes}
        edges={edges}
        nodeTypes={nodeTypes}
        edgeTypes={edgeTypes}
        onInit={(instance) => {
          goHome(instance)
          setFlow(instance)
        }}
        onFocus={followFocus}
        onlyRenderVisibleElements={flow !== null && nodes.length > MOST_KEPT_IN_PAGE}
        minZoom={0.1}
        maxZoom={1.5}
        panOnScroll
        panOnScrollSpeed={1}
        zoomOnDoubleClick={false}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        disableKeyboardA11y
        deleteKeyCode={null}
        panActivationKeyCode={null}
        selectionKeyCode={null}
      >
        <Background gap={20} size={1.25} color="var(--line-strong)" />
      </ReactFlow>
      <div className="tree-zoom">
        <IconButton icon={Plus} label="Zoom in" onClick={() => flow?.zoomIn()} />
        <IconButton icon={Minus} label="Zoom out" onClick={() => flow?.zoomOut()} />
        <IconButton icon={Maximize} label="Show the whole tree" onClick={() => flow?.fitView({ maxZoom: 1 })} />
        <IconButton icon={LocateFixed} label="Show this thread" onClick={() => goHome(flow)} />
      </div>
    </div>
  )
}
