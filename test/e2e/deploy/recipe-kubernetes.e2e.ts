import { parseAllDocuments } from 'yaml';
import { ALL_SETTINGS, loadSettings } from '#config';
import { deployed, textOf } from './deploy-rig';
import { tempDir } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs();

const SECRET: Record<string, string> = { INFLUXDB_TOKEN: 'token', REDIS_URL: 'redis://redis:6379' };

const documents = parseAllDocuments(textOf(deployed('kubernetes.yaml')));
const ofKind = (kind: string) => documents.find((each) => each.get('kind') === kind)!.toJS();
const { template, selector, replicas, strategy } = ofKind('Deployment').spec;
const [container] = template.spec.containers;

/** The environment that the kubelet would give the worker. */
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

  it('probes paths that a worker serves, and an outage of InfluxDB restarts no pod', async () => {
    const rig = await newRig();
    const worker = await rig.startWorker();
    const probes = [container.startupProbe, container.livenessProbe, container.readinessProbe];
    const statuses = () =>
      Promise.all(probes.map(async ({ httpGet }) => (await worker.get(httpGet.path)).status));
    expect(await statuses()).toEqual([200, 200, 200]);

    await rig.proxy.goDown();
    await rig.publish({ deviceId: 'meter', timestamp: Date.now(), usage: 1 });
    await worker.unready();
    expect(await statuses()).toEqual([200, 200, 503]);
  });

  it('runs two pods, but only one active unless it demands Redis, or each would take the whole leak rate', () => {
    const { valueFrom } = container.env.find(({ name }: { name: string }) => name === 'REDIS_URL');
    const mostPods = Number(replicas) + (strategy?.type === 'Recreate' ? 0 : 1);
    expect(replicas).toBe(2);
    expect(settings.STANDBY ? 1 : mostPods).toBeLessThanOrEqual(
      valueFrom.secretKeyRef.optional ? 1 : Infinity,
    );
  });

  it('is scraped on its port, with the job label that the alert rules select', () => {
    const { labels, annotations } = template.metadata;
    const jobs = textOf(deployed('monitoring/alerts.yml')).match(/(?<=\bjob=")[^"]*/g);
    expect(new Set(jobs)).toEqual(new Set([labels.job]));
    expect(annotations).toMatchObject({
      'prometheus.io/scrape': 'true',
      'prometheus.io/port': String(settings.HTTP_PORT),
    });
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
