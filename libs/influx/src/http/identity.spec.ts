import { identityOf } from './identity';

it.each([
  ['https://eu-central-1-1.aws.cloud2.influxdata.com', 'cloud'],
  ['https://cluster-id.a.influxdb.io', 'cloud'],
  ['https://influxdb.io.example.com', '2.x'],
])('takes %s for %s', (url, flavour) => {
  const reply = { status: 204, headers: { 'x-influxdb-version': '2.7.0' }, body: '' };
  expect(identityOf(url, reply).flavour).toBe(flavour);
});
