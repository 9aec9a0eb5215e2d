import { counted } from '#common';
import { formatMinute, type Layout, MINUTES_PER_DAY, type Series, tagsOf } from '#readings';
import { groupedBy } from '../scan/select';
import { differingTags } from '../scan/series';
import type { Event, StepEvent } from './event';

/** A row's warnings give this many events of a kind, and count the rest. */
const TOLD_PER_KIND = 3;

/** Twelve digits show any difference, and hide the noise of summing floats. */
export const figure = (value: number): string =>
  Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(12)));

/** A step is the difference of two far larger readings, so it has fewer digits that are true. */
const amountOf = (value: number): string => figure(Number(value.toFixed(7)) || value);

function duration(minutes: number): string {
  if (minutes >= 2 * MINUTES_PER_DAY) return counted(Math.round(minutes / MINUTES_PER_DAY), 'day');
  return minutes >= 120 ? counted(Math.round(minutes / 60), 'hour') : counted(minutes, 'minute');
}

/** The tags that tell two series apart, with the values that the first has. */
function tagsApart(series: Series, other: Series): string {
  const tags = new Map(Object.entries(tagsOf(series.key)));
  const told = differingTags(series, other).map((key) =>
    tags.has(key) ? `${key}=${tags.get(key)}` : `no ${key}`,
  );
  return told.join(' ');
}

function describeStep({ zone }: Layout, event: StepEvent): string {
  const { series, other = series, minute, previousMinute, readings = 1 } = event;
  const [since, at] = [previousMinute, minute].map((time) => formatMinute(time, zone));
  const known = !Number.isNaN(event.amount);
  const amount = known ? amountOf(event.amount) : 'an unknown amount';
  // A spreadsheet takes a cell that begins with a minus for a formula.
  const lead = event.amount < 0 ? `a step of ${amount}` : amount;
  const [ours, theirs] = [tagsApart(series, other), tagsApart(other, series)];
  switch (event.kind) {
    case 'unbooked-rise':
      return `${lead} unbooked: no reading for ${known ? '' : 'about '}${duration(minute - previousMinute)} (REGISTER_MAX_GAP) until ${at}`;
    case 'passed-over':
      return `${counted(readings, 'reading')} passed over after ${since}: off by ${amount}`;
    case 'fall':
      return `${event.amount < 0 ? `fell by ${amountOf(-event.amount)}` : `went from zeros to ${amount}`} at ${at}: the use in that step is unbooked`;
    case 'above-max':
      return `${lead} unbooked: a step above max at ${at}`;
    case 'wrap':
      return `${lead} booked across a wrap at ${at}`;
    case 'reset':
      return `${lead} booked as a reset to zero at ${at}`;
    case 'surge':
      return `${lead} booked in one step at ${at}: over 100 times the usual pace`;
    case 'counter-rule':
      return `counter books ${amountOf(Math.abs(event.amount))} ${event.amount < 0 ? 'less' : 'more'} than register would from ${at} (sluice migrate)`;
    case 'only-zeros':
      return `only zeros or no values since ${since}: the use since then is unbooked`;
    case 'carried-in':
      return `${lead} booked at ${at} includes use from before the range: no reading since ${since}`;
    case 'unheld-step':
      return `${lead} unbooked: no series holds the step from ${theirs} to ${ours} at ${at}`;
    case 'double-rise':
      return `${lead} counted twice: ${ours} and ${theirs} both span it up to ${at}`;
    case 'unchecked':
      return `did not simply rise near ${at}: the minutes that could explain it have expired`;
  }
}

/** A short sentence with an event's amount and time. */
export function describeEvent(layout: Layout, event: Event): string {
  const at = formatMinute(event.minute, layout.zone);
  if (event.kind === 'unset-clock') {
    return `${counted(event.readings, 'reading')} stored from ${at}: likely an unset clock`;
  }
  if (event.kind === 'two-series') {
    const { series, other, minutes, estimate, declared } = event;
    const both = `${tagsApart(series, other)} and ${tagsApart(other, series)}`;
    const remedy = declared ? '' : ' (list the tag in TAG_KEYS if they are channels)';
    return `${estimate ? `${estimate} ` : ''}${counted(minutes, 'minute')} counted twice: in both ${both} from ${at}${remedy}`;
  }
  const { name, fn } = layout.fields[event.field];
  const sentence = describeStep(layout, event);
  const isOwnRule = fn === 'counter' && ['reset', 'surge', 'unchecked'].includes(event.kind);
  const advice = isOwnRule ? ' (register guards against glitches that counter books)' : '';
  return `${layout.fields.length > 1 ? `${name}: ` : ''}${sentence}${advice}`;
}

/** The sentences for one series' events, which stay few however many the events are. */
export function warningsOf(layout: Layout, events: readonly Event[]): string[] {
  const kinds = groupedBy(
    events,
    (event) => `${event.kind} ${'field' in event ? event.field : ''}`,
  );
  return [...kinds.values()].flatMap((alike) => {
    const told = alike.slice(0, TOLD_PER_KIND).map((event) => describeEvent(layout, event));
    const rest = alike.slice(TOLD_PER_KIND);
    if (rest.length === 0) return told;
    const sum = rest.reduce((all, event) => all + ('amount' in event ? event.amount : NaN), 0);
    const isSum = !Number.isNaN(sum) && alike[0].kind !== 'passed-over';
    return [
      ...told,
      `${rest.length} more like that${isSum ? ` of ${amountOf(sum)} in all` : ''} (sluice verify)`,
    ];
  });
}
