import { piecesOf } from './stored';

const series = { deviceId: 'a', key: 'device_id=a' };

it('cuts a run at long gaps and at a day of rows, and keeps every value with its minute', () => {
  const minutes = [...Array.from({ length: 1500 }, (_, minute) => minute), 1559, 1620];
  const values = minutes.flatMap((minute) => [minute, -minute]);
  const pieces = piecesOf({ series, minutes, values });
  expect(pieces.map((piece) => piece.minutes.length)).toEqual([1440, 61, 1]);
  expect(pieces.flatMap((piece) => piece.values)).toEqual(values);
  expect(pieces[2]).toEqual({ series, minutes: [1620], values: [1620, -1620] });
});
