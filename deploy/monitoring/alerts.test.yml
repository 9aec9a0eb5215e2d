# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart is quiet, and a worker that stays away is not
    interval: 1m
    input_series:
      - series: 'up{job="sluice"}'
        values: 1 0 1 1 0x10
    alert_rule_test:
      - { alertname: SluiceDown, eval_time: 2m, exp_alerts: [] }
      - alertname: SluiceDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: sluice }
            exp_annotations:
              summary: The worker does not answer.

  - name: a worker that is not scraped at all counts as down
    interval: 1m
    input_series:
      - series: 'up{job="other"}'
        values: 1x10
    alert_rule_test:
      - alertname: SluiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: sluice }
            exp_annotations:
              summary: The worker does not answer.

  - name: an upgrade is quiet, and a crash loop is not
    interval: 1m
    input_series:
      - series: 'sluice_process_start_time_seconds'
        values: 1x4 2x4 3 4x4
    alert_rule_test:
      - { alertname: SluiceRestarting, eval_time: 9m, exp_alerts: [] }
      - alertname: SluiceRestarting
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The worker has restarted 3 times in 30 minutes.

  - name: a short outage is quiet, and Redis is never critical
    interval: 1m
    input_series:
      - series: 'sluice_dependency_up{dependency="influxdb"}'
        values: 1 0 0 1 0x20
      - series: 'sluice_dependency_up{dependency="redis"}'
        values: 0x24
    alert_rule_test:
      - { alertname: SluiceDependencyDown, eval_time: 6m, exp_alerts: [] }
      - alertname: SluiceDependencyDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, dependency: influxdb }
            exp_annotations:
              summary: influxdb is down; /readyz says why.

  - name: Redis has a warning of its own
    interval: 1m
    input_series:
      - series: 'sluice_dependency_up{dependency="redis"}'
        values: 0x24
    alert_rule_test:
      - { alertname: SluiceRedisDown, eval_time: 9m, exp_alerts: [] }
      - alertname: SluiceRedisDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, dependency: redis }
            exp_annotations:
              summary: Redis is away, so the worker keeps to a fixed share of the leak rate.

  - name: a stall must last, and the worker knows its excuses
    interval: 1m
    input_series:
      - series: 'sluice_condition_active{instance="stuck",condition="stalled",level="critical"}'
        values: 1x30
      - series: 'sluice_condition_active{instance="paused",condition="stalled",level="critical"}'
        values: 0x30
      - series: 'sluice_condition_active{instance="paused",condition="backfill-paused",level="warning"}'
        values: 1x30
    alert_rule_test:
      - { alertname: SluiceStalled, eval_time: 10m, exp_alerts: [] }
      - alertname: SluiceStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical, instance: stuck }
            exp_annotations:
              summary: Points are held and nothing is down, yet nothing is written.

  - name: a burst is quiet, and inflow that keeps outrunning the rate is not
    interval: 1m
    input_series:
      - series: 'sluice_condition_active{condition="falling-behind",level="warning"}'
        values: 0x9 1x10 0x20 1x40
    alert_rule_test:
      - { alertname: SluiceFallingBehind, eval_time: 35m, exp_alerts: [] }
      - alertname: SluiceFallingBehind
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Inflow has outrun the leak rate for half an hour.

  - name: live readings may not wait long, whatever backfill does
    interval: 1m
    input_series:
      - series: 'sluice_lag_seconds{lane="live"}'
        values: 2x9 600x40
      - series: 'sluice_lag_seconds{lane="backfill"}'
        values: 7200x19 90000x40
    alert_rule_test:
      - { alertname: SluiceLiveLag, eval_time: 15m, exp_alerts: [] }
      - alertname: SluiceLiveLag
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, lane: live }
            exp_annotations:
              summary: Live readings are 10m 0s behind.

  - name: backfill may wait for hours, but not for a day
    interval: 1m
    input_series:
      - series: 'sluice_lag_seconds{lane="backfill"}'
        values: 7200x19 90000x40
    alert_rule_test:
      - { alertname: SluiceBackfillLag, eval_time: 40m, exp_alerts: [] }
      - alertname: SluiceBackfillLag
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, lane: backfill }
            exp_annotations:
              summary: Backfill is 1d 1h 0m 0s behind.

  - name: a pause may last for a working day
    interval: 1m
    input_series:
      - series: 'sluice_condition_active{condition="backfill-paused",level="warning"}'
        values: 1x800
    alert_rule_test:
      - { alertname: SluiceBackfillPaused, eval_time: 700m, exp_alerts: [] }
      - alertname: SluiceBackfillPaused
        eval_time: 730m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Backfill has been paused for 12 hours.

  - name: backfill that is about to expire is critical
    interval: 1m
    input_series:
      - series: 'sluice_condition_active{condition="retention-ending",level="critical"}'
        values: 0x9 1x10
    alert_rule_test:
      - { alertname: SluiceMessagesExpiring, eval_time: 9m, exp_alerts: [] }
      - alertname: SluiceMessagesExpiring
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Held messages have used half of Pub/Sub's retention.

  - name: a lasting slowdown names its shard, and a lowered leak rate is none
    interval: 1m
    input_series:
      - series: 'sluice_leak_rate_points_per_second{shard="a"}'
        values: 1000x30
      - series: 'sluice_effective_rate_points_per_second{shard="a"}'
        values: 500x30
      - series: 'sluice_leak_rate_points_per_second{shard="b"}'
        values: 1000x4 100x25
      - series: 'sluice_effective_rate_points_per_second{shard="b"}'
        values: 1000x4 100x25
    alert_rule_test:
      - { alertname: SluiceSlowedDown, eval_time: 10m, exp_alerts: [] }
      - alertname: SluiceSlowedDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, shard: a }
            exp_annotations:
              summary: Shard a is overloaded and gets 50% of the leak rate.

  - name: the first dead letter fires, and the alert clears by itself
    interval: 1m
    input_series:
      - series: 'sluice_dead_letters_total{reason="bad-value"}'
        values: 0x4 1x50
      - series: 'sluice_dead_letters_total{reason="bad-tag"}'
        values: 0x55
    alert_rule_test:
      - { alertname: SluiceDeadLetters, eval_time: 4m, exp_alerts: [] }
      - alertname: SluiceDeadLetters
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, reason: bad-value }
            exp_annotations:
              summary: Messages were dead-lettered as bad-value.
      - { alertname: SluiceDeadLetters, eval_time: 40m, exp_alerts: [] }

  - name: a short run of bad messages is not critical, and a lasting one is
    interval: 1m
    input_series:
      - series: 'sluice_condition_active{condition="only-dead-letters",level="critical"}'
        values: 0 1 1 0 1x10
    alert_rule_test:
      - { alertname: SluiceOnlyDeadLetters, eval_time: 6m, exp_alerts: [] }
      - alertname: SluiceOnlyDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Every message is dead-lettered.

  - name: an unset clock fires until half an hour after it is set
    interval: 1m
    input_series:
      - series: 'sluice_unset_clock_readings_total'
        values: 0x4 1 2 3x40
    alert_rule_test:
      - { alertname: SluiceUnsetClock, eval_time: 4m, exp_alerts: [] }
      - alertname: SluiceUnsetClock
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Readings are dated before 2001; the log names a meter whose clock is probably unset.
      - { alertname: SluiceUnsetClock, eval_time: 40m, exp_alerts: [] }

  - name: a register event is told by its kind
    interval: 1m
    input_series:
      - series: 'sluice_register_events_total{kind="fall"}'
        values: 0x9 1x10
    alert_rule_test:
      - { alertname: SluiceRegisterEvents, eval_time: 9m, exp_alerts: [] }
      - alertname: SluiceRegisterEvents
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: info, kind: fall }
            exp_annotations:
              summary: Registers had events of the kind fall; sluice verify lists them.

  - name: skipping fires only while nothing is stored
    interval: 1m
    input_series:
      - series: 'sluice_messages_total{outcome="skipped"}'
        values: 0+5x60
      - series: 'sluice_messages_total{outcome="stored"}'
        values: 0+5x10 50x50
    alert_rule_test:
      - { alertname: SluiceSkippingEverything, eval_time: 20m, exp_alerts: [] }
      - alertname: SluiceSkippingEverything
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: critical, outcome: skipped }
            exp_annotations:
              summary: Messages are acked as skipped, and none is stored.

  - name: silence fires unless the worker is holding messages, or standing by
    interval: 1m
    input_series:
      - series: 'sluice_last_message_age_seconds{instance="idle"}'
        values: 0+60x30
      - series: 'sluice_last_message_age_seconds{instance="full"}'
        values: 0+60x30
      - series: 'sluice_held_messages{instance="idle"}'
        values: 0x30
      - series: 'sluice_held_messages{instance="full"}'
        values: 900x30
      - series: 'sluice_last_message_age_seconds{instance="standby"}'
        values: 0+60x30
      - series: 'sluice_held_messages{instance="standby"}'
        values: 0x30
      - series: 'sluice_standby{instance="standby"}'
        values: 1x30
    alert_rule_test:
      - { alertname: SluiceNoMessages, eval_time: 15m, exp_alerts: [] }
      - alertname: SluiceNoMessages
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: idle }
            exp_annotations:
              summary: No message has come for 25m 0s.

  - name: acks that fail once are quiet
    interval: 1m
    input_series:
      - series: 'sluice_failed_acks_total{source="main"}'
        values: 0+5x30
      - series: 'sluice_failed_acks_total{source="backfill"}'
        values: 0 800x29
    alert_rule_test:
      - { alertname: SluiceAcksFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: SluiceAcksFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, source: main }
            exp_annotations:
              summary: Acks on the main subscription keep failing.

  - name: garbage does not count as a full heap
    interval: 1m
    input_series:
      - series: 'sluice_process_heap_used_bytes'
        values: 20 90x7 20 80x30
      - series: 'sluice_process_heap_limit_bytes'
        values: 100x40
    alert_rule_test:
      - { alertname: SluiceHeapNearlyFull, eval_time: 15m, exp_alerts: [] }
      - alertname: SluiceHeapNearlyFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The heap stays 80% full.

  - name: discarding is announced
    interval: 1m
    input_series:
      - series: 'sluice_discarded_readings_total{reason="too-old"}'
        values: 0x4 10+10x10
    alert_rule_test:
      - { alertname: SluiceDiscarding, eval_time: 4m, exp_alerts: [] }
      - alertname: SluiceDiscarding
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: info, reason: too-old }
            exp_annotations:
              summary: A development setting is discarding readings as too-old.
