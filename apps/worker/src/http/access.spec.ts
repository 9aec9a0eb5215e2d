import { Access } from './access';

const trusts = (current: object, headers: object) =>
  new Access({ current } as never).trusts({ headers } as never);

test.each([
  ['127.0.0.1', 'localhost:9464', true],
  ['127.0.0.2', '127.0.0.2', true],
  ['::1', '[::1]:9464', true],
  ['localhost', 'LOCALHOST', true],
  ['0.0.0.0', 'localhost:9464', false],
  ['::', '[::1]:9464', false],
  ['192.0.2.1', '127.0.0.1', false],
  ['127.0.0.1', 'meters.example:9464', false],
  ['127.0.0.1', '127.0.0.1.example', false],
  ['127.0.0.1', 'localhost.example', false],
  ['127.0.0.1', undefined, false],
])('with no token, a worker on %s trusts the host %s: %s', (HTTP_HOST, host, trusted) => {
  expect(trusts({ HTTP_HOST }, { host, authorization: 'Bearer anything' })).toBe(trusted);
});

test.each([
  ['Bearer s3cret', true],
  ['bearer s3cret', true],
  ['Bearer s3cre', false],
  ['Bearer s3cret!', false],
  ['Basic s3cret', false],
  ['s3cret', false],
  [undefined, false],
])('with a token, only it counts, on any address: %s', (authorization, trusted) => {
  for (const HTTP_HOST of ['127.0.0.1', '0.0.0.0']) {
    expect(trusts({ HTTP_HOST, HTTP_TOKEN: 's3cret' }, { host: 'localhost', authorization })).toBe(
      trusted,
    );
  }
});
