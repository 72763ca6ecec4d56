/** The type-level mirror of what the engine does to state. */

// eslint-disable-next-line @typescript-eslint/no-empty-object-type -- a state with no keys yet
export type Empty = {};

export type Simplify<T> = { [K in keyof T]: T[K] } & {};

/** What is left of a value after a trip through JSON. */
export type Stored<T> = unknown extends T
  ? T
  : T extends string | number | boolean | null | undefined
    ? T
    : T extends { toJSON(): infer J }
      ? J
      : T extends readonly [unknown, ...unknown[]]
        ? { -readonly [K in keyof T]: StoredMember<T[K]> }
        : T extends readonly (infer Member)[]
          ? StoredMember<Member>[]
          : { [K in keyof T]: Stored<T[K]> };

type StoredMember<T> = undefined extends T ? Stored<Exclude<T, undefined>> | null : Stored<T>;

/** The keys that T certainly has a value for. */
type SureKeys<T> = { [K in keyof T]-?: undefined extends T[K] ? never : K }[keyof T];
type KeysOfAny<T> = T extends unknown ? keyof T : never;
type ValueIn<T, K> = T extends unknown ? (K extends keyof T ? T[K] : never) : never;

/** One object type for a union of them: a key that some lack becomes optional. */
export type Either<T> = Simplify<
  Pick<T, keyof T> & { [K in Exclude<KeysOfAny<T>, keyof T>]?: ValueIn<T, K> }
>;

/** A patch overwrites a key only if it has a value for it. */
export type Merge<Base, Patch> = Simplify<
  {
    [K in keyof Base as K extends SureKeys<Patch> ? never : K]:
      Base[K] | Exclude<ValueIn<Patch, K>, undefined>;
  } & {
    [K in keyof Patch as K extends SureKeys<Patch> ? K : K extends keyof Base ? never : K]: Patch[K];
  }
>;

/* eslint-disable @typescript-eslint/no-invalid-void-type -- a step may return nothing */
/** An array or a collection has no keys to merge, and nor does a promise that is taken for the result. */
export type StepResult =
  (object & { [Symbol.iterator]?: never; [Symbol.toStringTag]?: never }) | null | undefined | void;

/** The keys that a step's return value adds. */
export type Patch<Result> = [Result] extends [never]
  ? Empty
  : Either<Result extends null | undefined | void ? Empty : Stored<Result>>;
/* eslint-enable @typescript-eslint/no-invalid-void-type */

export type Public<State> = Simplify<{ [K in keyof State as K extends `_${string}` ? never : K]: State[K] }>;

/** A handler may be called at any point in a run, so only the input is sure to be there. */
export type HandlerState<Initial, State> = Public<Merge<Initial, Partial<State>>>;
