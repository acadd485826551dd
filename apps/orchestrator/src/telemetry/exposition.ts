import { Counter, Gauge, Histogram, Registry } from "prom-client"

export const CONTENT_TYPE = Registry.PROMETHEUS_CONTENT_TYPE

/** The metrics of one server. They stay out of prom-client's global registry, since a process may run several. */
export const makeRegistry = () => {
  const registry = new Registry()
  const registers = [registry]
  return {
    counter: <Label extends string>(name: string, help: string, ...labelNames: ReadonlyArray<Label>) =>
      new Counter({ name, help, labelNames, registers }),
    gauge: <Label extends string>(name: string, help: string, ...labelNames: ReadonlyArray<Label>) =>
      new Gauge({ name, help, labelNames, registers }),
    histogram: (name: string, help: string, buckets: Array<number>) =>
      new Histogram({ name, help, buckets, registers }),
    text: (): Promise<string> => registry.metrics(),
  }
}
