import * as z from 'zod';
import { type LanId, lanId } from '../ids.ts';
import { checkedId } from '../paths.ts';

export interface Base<Id> {
  id: Id;
  name: string;
  /** AVAILABLE, BUSY, INACTIVE, or whatever IONOS adds. */
  state: string;
  createdDate: string;
  createdBy: string;
}

/** The API sends null for some unset fields and leaves others out. */
export function orElse<T, Default>(schema: z.ZodType<T>, fallback: () => Default): z.ZodType<T | Default> {
  return schema.nullish().transform((value) => value ?? fallback());
}

export const text: z.ZodType<string> = orElse(z.string(), () => '');
export const amount: z.ZodType<number> = orElse(z.number(), () => 0);
export const flag: z.ZodType<boolean> = orElse(z.boolean(), () => false);
export const listOf = <T>(item: z.ZodType<T>): z.ZodType<T[]> => orElse(z.array(item), (): T[] => []);
export const texts: z.ZodType<string[]> = listOf(z.string());

/** The body of a write's reply that tells nothing, but must not be a proxy's page. */
export const jsonOrNothing: z.ZodType<object | null> = z.object({}).nullable();

export function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return z
    .union([z.literal('').transform(() => undefined), schema])
    .nullish()
    .transform((value) => value ?? undefined);
}

/** A LAN's id is a string on the LAN itself and a number everywhere else. */
export const lanReference: z.ZodType<LanId> = z.union([z.number(), z.string()]).transform(String).pipe(lanId);
export const lanNumber = (id: LanId): number => Number(checkedId(lanId, id, 'LAN'));

export const metadata: z.ZodType<Omit<Base<never>, 'id' | 'name'>> = orElse(
  z.object({ state: text, createdDate: text, createdBy: text }),
  () => ({ state: '', createdDate: '', createdBy: '' }),
);

/** A resource whose properties are used as they come, flattened. */
export function flat<Id, Properties extends { name: string }>(
  id: z.ZodType<Id>,
  properties: z.ZodType<Properties>,
): z.ZodType<Base<Id> & Properties> {
  return z
    .object({ id, metadata, properties })
    .transform((raw) => ({ id: raw.id, ...raw.metadata, ...raw.properties }));
}

/** A child collection. One that is named but not expanded is an error, since it need not be empty. */
export function children<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return orElse(
    z.object({ items: z.array(item) }).transform(({ items }) => items),
    (): T[] => [],
  );
}

/** A child collection in the reply to a create, which need not be expanded. */
export function childrenIfExpanded<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return orElse(
    z.object({ items: listOf(item) }).transform(({ items }) => items),
    (): T[] => [],
  );
}

/** The reply to a create may hold a child's id alone. */
export function perhapsIdOnly<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return z
    .looseObject({})
    .transform((raw): unknown => ({ ...raw, properties: raw.properties ?? {} }))
    .pipe(schema);
}

/** Leaves out what is unset or empty: the API validates an empty string rather than ignoring it. */
export function withoutEmpty(fields: object): object {
  const isSet = (value: unknown): boolean =>
    Array.isArray(value) ? value.length > 0 : value !== undefined && value !== null && value !== '';
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isSet(value)));
}

/** A request body, or a child nested in one. */
export function entity(properties: object, nested: Record<string, object[] | undefined> = {}): object {
  const collections = Object.entries(nested).flatMap(([name, items]) =>
    items?.length ? [[name, { items }]] : [],
  );
  return {
    properties: withoutEmpty(properties),
    entities: collections.length > 0 ? Object.fromEntries(collections) : undefined,
  };
}
