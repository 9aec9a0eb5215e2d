# Two workers, of which one takes messages and the other stands by. The image, the service account,
# the Secret and the values in the ConfigMap are yours to supply. `sluice plan` tells whether one
# active worker is too few, and docs/reference/scaling.md explains both ways to have more:
#
# - Partitions cost InfluxDB nothing extra. Copy the Deployment for each, with its own name and
#   selector, its own WRITER_GROUP, and its own filtered PUBSUB_SUBSCRIPTION.
# - Without STANDBY, all replicas share one subscription and so read their windows back, which
#   costs InfluxDB many times the CPU of one worker.
#
# Either way, first put REDIS_URL in the Secret and restart the pods, or each active one will write
# at the whole leak rate.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluice
  annotations:
    iam.gke.io/gcp-service-account: sluice@my-project.iam.gserviceaccount.com
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluice
data:
  PUBSUB_PROJECT_ID: my-project
  PUBSUB_SUBSCRIPTION: usage-sluice
  PUBSUB_DEAD_LETTER_TOPIC: usage-dead-letters
  INFLUXDB_URL: http://influxdb:8086
  INFLUXDB_BUCKET: meters
  STANDBY: 'true'
  # With REDIS_URL, this is the rate of all pods together.
  INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: '5000'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice
  labels:
    app.kubernetes.io/name: sluice
spec:
  replicas: 2
  # A new pod stands by until the active one stops, so a rolling update leaves no gap. Where
  # CHANGELOG.md says to stop every worker, scale to 0 first.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sluice
        # The alert rules select on job="sluice". A scrape job that copies pod labels takes it from
        # here; in a PodMonitor, set `jobLabel: job`.
        job: sluice
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      serviceAccountName: sluice
      # A standby is of most use on another node.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: sluice
      # A Service named influxdb or redis would add variables that look like misspelt settings.
      enableServiceLinks: false
      # This exceeds SHUTDOWN_TIMEOUT_SECONDS, so that what was written is acked before the kill.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: REGION-docker.pkg.dev/my-project/REPOSITORY/sluice:0.2.0
          envFrom:
            - configMapRef:
                name: sluice
          env:
            # A pod's files do not last, so the pod does not start without this key.
            - name: PUBSUB_DEAD_LETTER_TOPIC
              valueFrom:
                configMapKeyRef:
                  name: sluice
                  key: PUBSUB_DEAD_LETTER_TOPIC
            # Probes come from the node, which cannot reach the default of 127.0.0.1.
            - name: HTTP_HOST
              value: 0.0.0.0
            - name: HTTP_PORT
              value: '9464'
            - name: SHUTDOWN_TIMEOUT_SECONDS
              value: '25'
            - name: INFLUXDB_TOKEN
              valueFrom:
                secretKeyRef:
                  name: sluice
                  key: INFLUXDB_TOKEN
            # Without this key, the pods serve no usage, device ids or text of messages.
            - name: HTTP_TOKEN
              valueFrom:
                secretKeyRef:
                  name: sluice
                  key: HTTP_TOKEN
                  optional: true
            # Only several active pods need this, to share the leak rate.
            - name: REDIS_URL
              valueFrom:
                secretKeyRef:
                  name: sluice
                  key: REDIS_URL
                  optional: true
          ports:
            - name: http
              containerPort: 9464
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 30
          # This is not /readyz, because a restart does not mend an outage of InfluxDB.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            # There is no volume, because a dead letter that the topic refuses must stay unacked,
            # not go to a file that ends with the pod.
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluice
spec:
  maxUnavailable: 1
  # An outage of InfluxDB makes every pod unready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
