import {
  type Column,
  type Field,
  formatField,
  hasComputedTiers,
  resolutionOf,
  rollupShapeOf,
  type Tier,
  tiersOf,
} from '#readings';
import { type FieldTypes, isMisconfigured } from '#storage';
import { type InfluxNode, measurementOf } from '../http/node';
import { fieldTypes, hasPoints, prefixOf, tagKeys } from '../read/schema';

export interface Comparison {
  /** Why writing would split every series or be refused, each with the settings that would fit. */
  readonly problems: string[];
  /** Why nothing could be compared. Without rollups, the credentials need no right to read. */
  readonly skipped?: string;
}

/** InfluxDB's names for the types that a field can have. */
const TYPES = {
  float: { int: false, type: undefined },
  integer: { int: true, type: undefined },
  string: { int: false, type: 'text' },
  boolean: { int: false, type: 'bool' },
} as const;

export function typeOf({ int, type }: Column): string {
  if (type) return type === 'text' ? 'string' : 'boolean';
  return int ? 'integer' : 'float';
}

/** The field in each type that its functions allow. */
const retyped = (given: Field): Field[] =>
  Object.values(TYPES)
    .filter(({ type }) => !type || (given.fn === 'last' && !given.further))
    .map((type) => ({ ...given, ...type }));

const fits = (column: Column, types: FieldTypes): boolean =>
  types.get(column.name)?.includes(typeOf(column)) ?? true;

const isRollup = (tier: Tier): boolean => tier !== 0 && tier !== 'journal';

/** The setting that would give a tier a new measurement. */
function elsewhere(node: InfluxNode, tier: Tier): string {
  if (tier === 'journal') return `MEASUREMENT_PREFIX=${prefixOf(node)}_new`;
  const pairs = node.layout.resolutions.map(
    ({ name, measurement }, index) => `${name}=${measurement}${index === tier ? '_new' : ''}`,
  );
  return `MEASUREMENT_NAMES=${pairs.join(',')}`;
}

async function tagProblems(node: InfluxNode, tier: Tier): Promise<string[]> {
  const measurement = measurementOf(node, tier);
  const { name, deviceTag } = measurement;
  const keys = await tagKeys(measurement);
  // Field keys outlive deleted points.
  if (keys.includes(deviceTag) || (keys.length === 0 && !(await hasPoints(measurement)))) return [];
  const likely = keys.filter((key) => /device|meter|sensor|serial|id$/i.test(key));
  const choices = (likely.length > 0 ? likely : keys).map((key) => `DEVICE_TAG=${key}`);
  const has = keys.length > 0 ? `its tags are ${keys.join(', ')}` : 'it has no tags';
  const adopt = keys.length > 0 ? `Set ${choices.join(' or ')}; or, to` : 'To';
  return [
    `${name} holds data without the tag ${deviceTag} (${has}), so writing would split every series. ${adopt} keep the new data apart, set ${elsewhere(node, tier)}`,
  ];
}

/** A tier, and the types of the fields that it holds. */
type Stored = readonly [Tier, FieldTypes];

/** The field with whichever type every tier accepts, if there is one. */
function fitting(given: Field, stored: readonly Stored[]): Field | undefined {
  return [given, ...retyped(given)].find((field) => {
    const { aggregates } = rollupShapeOf([field]);
    return stored.every(([tier, types]) =>
      (isRollup(tier) ? aggregates : [field]).every((column) => fits(column, types)),
    );
  });
}

function typeProblems(node: InfluxNode, [tier, types]: Stored, all: readonly Stored[]): string[] {
  const { fields, aggregates } = node.layout;
  const { measurement, columns } = resolutionOf(node.layout, tier);
  const fitted = fields.map((given) => fitting(given, all));
  const usageFields = fields.map((given, index) => fitted[index] ?? given).map(formatField);
  const remedy = (index: number): string => {
    const field = aggregates.find(({ column }) => column === index)?.field;
    if (field !== undefined && fitted[field]) return `USAGE_FIELDS=${usageFields.join(',')}`;
    const isSamples = isRollup(tier) && index === columns.length - 1;
    return isSamples ? `SAMPLES_FIELD=${columns[index].name}_new` : elsewhere(node, tier);
  };
  return columns.flatMap((column, index) => {
    if (fits(column, types)) return [];
    const stored = types.get(column.name)?.join(' and ') ?? '';
    return `${measurement} stores the field ${column.name} as ${stored}, and would refuse it as ${typeOf(column)}. Set ${remedy(index)}`;
  });
}

/** A measurement that holds data, and not every field of the settings. */
export interface UnstoredFields {
  readonly tier: number;
  /** It has none of them. */
  readonly none: boolean;
  /** A finer tier has them, so a repair can add them here. */
  readonly repairable: boolean;
  readonly detail: string;
}

/** Keeps the fields that are stored, and puts the other stored ones in place of the rest. */
function fieldsFitting({ layout }: InfluxNode, tier: number, types: FieldTypes): string[] {
  const { fields, resolutions } = layout;
  const isDerived = (name: string): boolean =>
    resolutions[tier].columns.slice(fields.length).some((column) => column.name === name) ||
    (name.endsWith('_count') && types.has(name.replace(/_count$/, '')));
  const lacking = fields.find(({ name }) => !types.has(name));
  return [...types].flatMap(([name, stored]) => {
    const known = fields.find((given) => given.name === name);
    if (known?.type) return formatField(known);
    const numeric = stored.includes('float') || stored.includes('integer');
    if (!numeric || (tier > 0 && isDerived(name))) return [];
    const int = !stored.includes('float');
    return formatField(known ? { ...known, int } : { name, fn: (lacking ?? fields[0]).fn, int });
  });
}

/** A worker may be adding these fields, but a command that reads them would find no data. */
export async function unstoredFields(node: InfluxNode): Promise<UnstoredFields[]> {
  const { fields, resolutions } = node.layout;
  const found: UnstoredFields[] = [];
  /** The fields of the finest tier that holds data. */
  let finest: FieldTypes | undefined;
  const byTier = await Promise.all(
    resolutions.map((_, tier) => fieldTypes(measurementOf(node, tier))),
  );
  /** A field that only coarser tiers hold is no mistake of the settings: its minutes have expired. */
  const isNowhere = (name: string): boolean => !byTier.some((types) => types.has(name));
  for (const [tier, { measurement }] of resolutions.entries()) {
    const types = byTier[tier];
    const lacking = fields
      .map(({ name }) => name)
      .filter((name) => !types.has(name) && (finest?.has(name) ?? isNowhere(name)));
    // Field keys outlive deleted points.
    const isEmpty =
      types.size === 0 ||
      (lacking.length > 0 && (await tagKeys(measurementOf(node, tier))).length === 0);
    if (isEmpty) continue;
    const repairable = finest !== undefined;
    finest ??= types;
    if (lacking.length === 0) continue;
    const fitted = fieldsFitting(node, tier, types);
    const remedy = repairable
      ? 'If USAGE_FIELDS is right, `sluice verify --repair` adds what is missing'
      : fitted.length > 0
        ? `Unless a field is new, set USAGE_FIELDS=${fitted.join(',')}, with the function that each is rolled up by`
        : 'None of them is a number, so check MEASUREMENT_NAMES';
    const detail = `${measurement} holds data, but no field ${lacking.join(' or ')} (its fields are ${[...types.keys()].join(', ')}). ${remedy}`;
    const none = fields.every(({ name }) => !types.has(name));
    found.push({ tier, none, repairable, detail: detail.replace(/\p{Cc}/gu, ' ') });
  }
  return found;
}

export async function compareWithStored(node: InfluxNode): Promise<Comparison> {
  const read = async (tier: Tier): Promise<Stored> => [
    tier,
    await fieldTypes(measurementOf(node, tier)),
  ];
  try {
    const all = await Promise.all(tiersOf(node.layout).map(read));
    const problems: string[] = [];
    for (const stored of all.filter(([, types]) => types.size > 0))
      problems.push(...(await tagProblems(node, stored[0])), ...typeProblems(node, stored, all));
    return { problems: problems.map((problem) => problem.replace(/\p{Cc}/gu, ' ')) };
  } catch (error) {
    if (isMisconfigured(error) && !hasComputedTiers(node.layout))
      return { problems: [], skipped: error.message };
    throw error;
  }
}
