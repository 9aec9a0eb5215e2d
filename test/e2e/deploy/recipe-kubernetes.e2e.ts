import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ALL_SETTINGS, loadSettings } from '#config';
import { ROOT, tempDir } from '../../support';

const SECRET: Record<string, string> = { INFLUXDB_TOKEN: 'token', REDIS_URL: 'redis://redis:6379' };

const documents = parseAllDocuments(readFileSync(join(ROOT, 'deploy/kubernetes.yaml'), 'utf8'));
const ofKind = (kind: string) => documents.find((each) => each.get('kind') === kind)!.toJS();
const { template, selector } = ofKind('Deployment').spec;
const [container] = template.spec.containers;

/** As the kubelet builds it. */
const env = { ...ofKind('ConfigMap').data };
for (const { name, value, valueFrom } of container.env) {
  env[name] = value ?? env[valueFrom.configMapKeyRef?.key] ?? SECRET[valueFrom.secretKeyRef.key];
}
const { settings, warnings } = loadSettings(ALL_SETTINGS, { env, directory: tempDir('pod') });

describe('the Kubernetes manifest', () => {
  it('parses, and gives the worker valid settings and no others', () => {
    expect(documents.flatMap(({ errors }) => errors)).toEqual([]);
    expect(warnings).toEqual([]);
    expect(ALL_SETTINGS).toEqual(expect.arrayContaining(Object.keys(env)));
    expect(Object.values(env).filter((value) => typeof value !== 'string')).toEqual([]);
    expect(settings.REDIS_URL).toBeDefined();
  });

  it('probes where the worker listens', () => {
    expect(settings.HTTP_HOST).toBe('0.0.0.0');
    expect(container.ports).toEqual([{ name: 'http', containerPort: settings.HTTP_PORT }]);
    expect(container.livenessProbe.httpGet).toEqual({ path: '/healthz', port: 'http' });
    expect(container.readinessProbe.httpGet).toEqual({ path: '/readyz', port: 'http' });
  });

  it('gives a pod time to stop, and lets a drain take one pod at a time', () => {
    const graceSeconds = template.spec.terminationGracePeriodSeconds;
    expect(graceSeconds).toBeGreaterThan(settings.SHUTDOWN_TIMEOUT_SECONDS);
    expect(template.metadata.labels).toMatchObject(selector.matchLabels);
    expect(ofKind('PodDisruptionBudget').spec).toMatchObject({ maxUnavailable: 1, selector });
  });

  it('requires a dead-letter topic, and leaves no place for dead-letter files', () => {
    const name = 'PUBSUB_DEAD_LETTER_TOPIC';
    const valueFrom = { configMapKeyRef: { name: 'sluice', key: name } };
    expect(container.env).toContainEqual({ name, valueFrom });
    expect(container.securityContext.readOnlyRootFilesystem).toBe(true);
    expect(container.volumeMounts).toBeUndefined();
  });
});
