/** Schemas for values as people and Rancher write them, and the step from zod's complaints to ours. */
import * as z from 'zod';
import { quote, suggest } from '../../support/text.ts';

export type Path = readonly (string | number)[];

export interface Problem {
  path: Path;
  message: string;
  /** The key is at fault, not its value. */
  atKey?: boolean;
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const expecting = (what: string) => ({
  error: ({ input }: { input?: unknown }): string => {
    if (input === undefined) return 'is missing';
    return typeof input === 'string' ? `must be ${what}, not ${quote(input)}` : `must be ${what}`;
  },
});

export const verbatim = z.union([z.string(), z.number(), z.boolean()], expecting('text')).transform(String);
export const text = verbatim.transform((value) => value.trim());

export function matching(pattern: RegExp, what: string): z.ZodType<string> {
  return text.pipe(z.string().regex(pattern, expecting(what)));
}

export function oneOf<const Choice extends string>(choices: readonly Choice[]): z.ZodType<Choice> {
  return z.preprocess(
    (typed) => choices.find((choice) => choice.toLowerCase() === String(typed).trim().toLowerCase()) ?? typed,
    z.enum(choices, {
      error: ({ input }) =>
        input === undefined
          ? `is missing; choices: ${choices.join(', ')}`
          : `${quote(String(input))} is not valid; ${suggest(String(input), choices)}`,
    }),
  );
}

export function whole(least: number, most: number): z.ZodType<number> {
  const wrong = expecting('a whole number');
  const range = `must be from ${least} to ${most}`;
  return z
    .union([z.int(wrong), z.string().regex(/^\s*[+-]?\d+(\.0)?\s*$/, wrong)], wrong)
    .transform(Number)
    .pipe(z.number(range).min(least, range).max(most, range));
}

const yesOrNo = expecting('true or false');
export const toggle: z.ZodType<boolean> = z.preprocess(
  (typed) => (typeof typed === 'string' ? typed.trim().toLowerCase() : typed),
  z
    .union([z.boolean(), z.enum(['true', 'false', 'yes', 'no', 'on', 'off'])], yesOrNo)
    .transform((value) => [true, 'true', 'yes', 'on'].includes(value)),
);

/** A single item may stand without brackets. */
export function listOf<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.preprocess((typed) => (Array.isArray(typed) ? typed : [typed]), z.array(item));
}

export function mapOf<Value>(
  key: z.ZodType<string>,
  value: z.ZodType<Value>,
): z.ZodType<Record<string, Value>> {
  return z.record(
    key,
    z.preprocess((typed) => typed ?? '', value),
    { error: (issue) => (issue.code === 'invalid_key' ? undefined : 'must be a mapping of key: value') },
  );
}

/** An object with no other keys. A key with nothing after it counts as left out. */
export function closed<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const given = ([key, value]: [string, unknown]): boolean => value != null || !Object.hasOwn(shape, key);
  return z.preprocess(
    (typed) => (isMapping(typed) ? Object.fromEntries(Object.entries(typed).filter(given)) : typed),
    z.strictObject(shape, {
      // An issue does not say which schema raised it, so its message carries the valid keys to `check`.
      error: ({ code }) =>
        code === 'unrecognized_keys' ? Object.keys(shape).join(' ') : 'must be a mapping of key: value',
    }),
  ) as z.ZodType<z.output<z.ZodObject<Shape>>>;
}

export function unknownKey(path: Path, key: string, known: readonly string[]): Problem {
  return { path: [...path, key], atKey: true, message: `is not a valid key; ${suggest(key, known)}` };
}

/** The parsed value, or undefined after adding to `problems`. */
export function check<Value>(
  schema: z.ZodType<Value>,
  value: unknown,
  at: Path,
  problems: Problem[],
): Value | undefined {
  const { data, error } = schema.safeParse(value);
  for (const issue of error?.issues ?? []) {
    const path = [...at, ...(issue.path as Path)];
    if (issue.code === 'unrecognized_keys') {
      for (const key of issue.keys) problems.push(unknownKey(path, key, issue.message.split(' ')));
    } else if (issue.code === 'invalid_key') {
      problems.push({ path, atKey: true, message: issue.issues[0]?.message ?? issue.message });
    } else {
      problems.push({ path, message: issue.message });
    }
  }
  return data;
}
