import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createClient, signIn } from './client';

const dir = mkdtempSync(join(tmpdir(), 'sluice-key-'));
afterAll(() => rmSync(dir, { recursive: true }));
afterEach(() => delete process.env.GOOGLE_APPLICATION_CREDENTIALS);

/** Signing in only reads the file. */
function signInWith(name: string, text?: string) {
  const path = join(dir, name);
  if (text !== undefined) writeFileSync(path, text);
  return signIn(
    createClient({ PUBSUB_PROJECT_ID: 'sluice-test', GOOGLE_APPLICATION_CREDENTIALS: path }),
  );
}

describe('a credentials file that is named in the settings and not in the environment', () => {
  it('is used', async () => {
    const key = { type: 'service_account', client_email: 'a@example.com', private_key: 'x' };
    await expect(signInWith('key.json', JSON.stringify(key))).resolves.toBeUndefined();
  });

  it('is named when it is missing', async () => {
    await expect(signInWith('absent.json')).rejects.toThrow(
      /absent\.json.*GOOGLE_APPLICATION_CREDENTIALS/,
    );
  });

  it('is named, and not quoted, when it is not JSON', async () => {
    const signingIn = signInWith('cut.json', '{"private_key": hunter2');
    await expect(signingIn).rejects.toThrow('cut.json is not a credentials file');
    await expect(signingIn).rejects.not.toThrow('hunter2');
  });
});

describe('PUBSUB_API_ENDPOINT', () => {
  const settings = { PUBSUB_PROJECT_ID: 'sluice-test', PUBSUB_API_ENDPOINT: '127.0.0.1:8443' };

  it('keeps TLS and credentials, whatever the host is called', async () => {
    const client = createClient(settings);
    const config = await client.getClientConfig();
    expect(config).toMatchObject({ servicePath: '127.0.0.1', port: 8443 });
    expect([client.isEmulator, config.sslCreds]).toEqual([false, undefined]);
  });

  it('gives way to the emulator', async () => {
    const client = createClient({ ...settings, PUBSUB_EMULATOR_HOST: '127.0.0.1:8085' });
    expect([client.isEmulator, (await client.getClientConfig()).port]).toEqual([true, 8085]);
  });
});
