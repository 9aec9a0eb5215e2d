import { counted, grouped } from '#common';
import type { Move } from '#maintenance';

function total(moves: readonly Move[], column: Exclude<keyof Move, 'from' | 'to'>): number {
  return moves.reduce((sum, move) => sum + move[column], 0);
}

export function describeProgress(moves: readonly Move[]): string {
  const devices = counted(total(moves, 'devices'), 'device');
  const deleted = grouped(total(moves, 'deleted'));
  return `${devices} done, ${counted(total(moves, 'copied'), 'point')} copied, ${deleted} deleted`;
}

export function describeMoves(moves: readonly Move[], dryRun: boolean): string {
  const lines = moves.map(({ from, to, devices, points, copied, kept, deleted }) =>
    [
      `${from} -> ${to}: ${counted(devices, 'device')}, ${counted(points, 'point')}`,
      !dryRun && `${grouped(copied)} copied, all verified`,
      kept > 0 && `${grouped(kept)} left as ${to} has them`,
      deleted > 0 && `${counted(deleted, 'device')} deleted from ${from}`,
    ]
      .filter(Boolean)
      .join('; '),
  );
  if (moves.length === 0) lines.push('Every device is on its node.');
  if (dryRun) return [...lines, 'This was a dry run: nothing was changed.'].join('\n');

  lines.push('The nodes agree with the settings, and workers may start.');
  if (total(moves, 'deleted') < total(moves, 'devices')) {
    lines.push(
      'The old nodes still hold their copies, which your own queries would count twice. To remove them, run this again with --delete.',
    );
  }
  if (moves.some(({ copied, kept }) => copied > 0 && kept > 0)) {
    lines.push(
      'Some devices had been written on both nodes. Run `sluice verify --repair` to bring their rollups up to date.',
    );
  }
  return lines.join('\n');
}
