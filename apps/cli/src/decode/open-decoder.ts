import { decoderOptionsOf, layoutOf, type LayoutSettings, type MessageSettings } from '#config';
import { openMapping } from '#mappings';
import { createDecoder, type Decoder, type Layout, type Mapper } from '#readings';

/** Makes the decoder that a worker has under these settings, with its mapping if there is one. */
export async function openDecoder(
  settings: LayoutSettings & MessageSettings,
): Promise<{ layout: Layout; decoder: Decoder; mapper: Mapper | undefined }> {
  const layout = layoutOf(settings);
  const mapper = await openMapping(settings.MESSAGE_MAPPING_FILE, layout.fields);
  const decoder = createDecoder(layout, { ...decoderOptionsOf(settings), mapper });
  return { layout, decoder, mapper };
}
