/* global document */

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const time = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });

/** A leak rate may be fractional, so what is small keeps its decimals. */
export const number = (value) => (value < 10 ? small : whole).format(value);
export const brief = (value) => compact.format(value);
export const timeOfDay = (ms) => time.format(ms);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const when = (atMs, nowMs) =>
  nowMs - atMs < 86_400_000 ? `at ${timeOfDay(atMs)}` : `${duration(nowMs - atMs)} ago`;

export function duration(ms) {
  if (ms > 0 && ms < 9950) return `${Math.max(0.1, ms / 1000).toFixed(1)} s`;
  const seconds = Math.max(0, Math.round(ms / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

/** Children that are strings become text nodes, so nothing that a device sent is read as markup. */
export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}
