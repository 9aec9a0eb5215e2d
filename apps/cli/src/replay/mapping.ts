import type { ImportOptions, RowMapping } from '#import';
import { loadMapping, readMappingFile } from '#mappings';

/** Loads `--mapping`, of either kind. Throws an `InputError` if it cannot be used. */
export async function rowMappingOf(
  path: string,
  { usageFields, attribute = [], zone, nowMs }: ImportOptions,
): Promise<RowMapping> {
  const fieldNames = usageFields.map(({ name }) => name);
  const mapping = await loadMapping(readMappingFile(path), fieldNames);
  // A mapping needs the zone to count hours from midnight on a day when the clocks change.
  const attributes = { ...(zone && { timeZone: zone.name }), ...Object.fromEntries(attribute) };
  const publishTime = new Date(nowMs).toISOString();
  // A mapping that remembers rows can then tell whether the file is cut off.
  const onLastRow = { ...attributes, lastRow: 'true' };
  return async (data, isLastRow) => {
    const bytes = Buffer.from(JSON.stringify(data));
    const json = await mapping({
      data,
      bytes,
      attributes: isLastRow ? onLastRow : attributes,
      publishTime,
    });
    return json && (JSON.parse(json.toString()) as unknown);
  };
}
