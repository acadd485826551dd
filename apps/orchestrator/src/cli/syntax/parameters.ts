import * as Args from "@effect/cli/Args"
import * as Options from "@effect/cli/Options"
import { expandHome } from "@heddle/core/home"
import * as Option from "effect/Option"

export const flag = (name: string, description: string) =>
  Options.boolean(name).pipe(Options.withDescription(description))

/** An option that takes a value. Pass it through `optional`, `Options.withDefault` or `Options.repeated`. */
export const valued = (name: string, placeholder: string, description: string) =>
  Options.text(name).pipe(Options.withPseudoName(placeholder), Options.withDescription(description))

export const optional = <A>(option: Options.Options<A>) =>
  option.pipe(Options.optional, Options.map(Option.getOrUndefined))

export const text = (name: string, placeholder: string, description: string) =>
  optional(valued(name, placeholder, description))

/** A shell leaves the `~` in `--data=~/threads`, and in anything quoted. */
export const path = (name: string, placeholder: "DIR" | "FILE", description: string) =>
  optional(Options.map(valued(name, placeholder, description), expandHome))

export const integer = (name: string, description: string, range: { readonly min: number; readonly max?: number }) =>
  valued(name, "N", description).pipe(
    Options.filterMap(
      (given) =>
        Option.liftPredicate(
          /^\d{1,15}$/.test(given) ? Number(given) : Number.NaN,
          (value) => value >= range.min && value <= (range.max ?? value),
        ),
      `--${name} takes a whole number from ${range.min}${range.max === undefined ? " up" : ` to ${range.max}`}.`,
    ),
  )

export const usd = (name: string, description: string) =>
  valued(name, "USD", description).pipe(
    Options.filterMap(
      (given) => (/^\$?\d{1,9}(\.\d+)?$/.test(given) ? Option.some(Number(given.replace("$", ""))) : Option.none()),
      `--${name} takes an amount in dollars, such as 2.50.`,
    ),
    optional,
  )

export const choice = <A extends string>(name: string, choices: ReadonlyArray<A>, description: string) =>
  valued(name, name.toUpperCase(), description).pipe(
    Options.filterMap(
      (given) => Option.fromNullable(choices.find((candidate) => candidate === given)),
      `--${name} takes one of ${choices.join(", ")}.`,
    ),
    optional,
  )

export const argument = (name: string, description: string) =>
  Args.text({ name }).pipe(Args.withDescription(description))

export const optionalArgument = (name: string, description: string) =>
  argument(name, description).pipe(Args.optional, Args.map(Option.getOrUndefined))
