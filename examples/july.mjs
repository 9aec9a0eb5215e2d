// Prints made-up readings for the guides, as CSV: two meters, every quarter of an hour of July 2025
// in Brussels. meter-2 is silent on 9 July. With --missing, only that day's readings are printed.
const QUARTER_MS = 15 * 60 * 1000;
const START = Date.parse('2025-07-01T00:00:00+02:00');
const METERS = [
  { id: 'meter-1', site: 'north', byNight: 0.1, byDay: 0.25 },
  { id: 'meter-2', site: 'south', byNight: 0.05, byDay: 0.5 },
];
const onlyMissing = process.argv.includes('--missing');

console.log('device,site,timestamp,usage');
for (const { id, site, byNight, byDay } of METERS) {
  for (let quarter = 0; quarter < 31 * 96; quarter++) {
    const day = 1 + Math.floor(quarter / 96);
    const hour = (quarter % 96) / 4;
    const isMissing = id === 'meter-2' && day === 9;
    if (isMissing !== onlyMissing) continue;
    const usual = hour >= 7 && hour < 22 ? byDay : byNight;
    const usage = day === 18 && hour === 19 ? 3 * usual : usual;
    console.log([id, site, new Date(START + quarter * QUARTER_MS).toISOString(), usage].join());
  }
}
