/** This is more than the seconds of a day, so that every time of day fits. */
const MOST_RESULTS = 100_000;

/** Remembers a function's results. The rows of a file repeat a few dates, clock times and ids. */
export function memoized<K, V>(compute: (key: K) => V): (key: K) => V {
  const results = new Map<K, V>();
  return (key) => {
    const known = results.get(key);
    if (known !== undefined) return known;
    if (results.size >= MOST_RESULTS) results.clear();
    const result = compute(key);
    results.set(key, result);
    return result;
  };
}
