/** This is more than the seconds of a day, so that every time of day fits. */
const MOST_RESULTS = 100_000;

/**
 * Remembers a function's results. The rows of a file repeat a few dates and times of day, and most
 * often those of the row before, which is therefore tried first.
 */
export function memoized<K, V>(compute: (key: K) => V): (key: K) => V {
  const results = new Map<K, V>();
  let lastKey: K | undefined;
  let last: V;
  return (key) => {
    if (key === lastKey) return last;
    const known = results.get(key);
    last = known ?? compute(key);
    lastKey = key;
    if (known !== undefined) return last;
    if (results.size >= MOST_RESULTS) results.clear();
    results.set(key, last);
    return last;
  };
}
