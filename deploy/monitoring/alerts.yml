# docs/reference/runbook.md has a section for each alert.
groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: up{job="sluice"} == 0 or absent(up{job="sluice"})
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: The worker does not answer.

      - alert: SluiceRestarting
        expr: changes(sluice_process_start_time_seconds[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: The worker has restarted {{ $value }} times in 30 minutes.

      - alert: SluiceDependencyDown
        expr: sluice_dependency_up{dependency!="redis"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.dependency }} is down; /readyz says why.'

      - alert: SluiceRedisDown
        expr: sluice_dependency_up{dependency="redis"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Redis is away, so the worker keeps to a fixed share of the leak rate.

      - alert: SluiceStalled
        expr: max without (condition, level) (sluice_condition_active{condition="stalled"}) == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: Points are held and nothing is down, yet nothing is written.

      - alert: SluiceFallingBehind
        expr: avg_over_time(max without (condition, level) (sluice_condition_active{condition="falling-behind"})[10m:1m]) > 0.7
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Inflow has outrun the leak rate for half an hour.

      - alert: SluiceLiveLag
        expr: sluice_lag_seconds{lane="live"} > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Live readings are {{ $value | humanizeDuration }} behind.

      - alert: SluiceBackfillLag
        expr: sluice_lag_seconds{lane="backfill"} > 24 * 3600
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Backfill is {{ $value | humanizeDuration }} behind.

      - alert: SluiceBackfillPaused
        expr: max without (condition, level) (sluice_condition_active{condition="backfill-paused"}) == 1
        for: 12h
        labels: { severity: warning }
        annotations:
          summary: Backfill has been paused for 12 hours.

      - alert: SluiceMessagesExpiring
        expr: max without (condition, level) (sluice_condition_active{condition="retention-ending"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Held messages have used half of Pub/Sub's retention.

      - alert: SluiceSlowedDown
        # The rate in force is a sawtooth that can touch the ceiling, so its mean is judged.
        expr: |
          avg_over_time(sluice_effective_rate_points_per_second[5m])
          / avg_over_time(sluice_leak_rate_points_per_second[5m]) < 0.8
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Shard {{ $labels.shard }} is overloaded and gets {{ $value | humanizePercentage }} of the leak rate.

      - alert: SluiceDeadLetters
        expr: increase(sluice_dead_letters_total[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Messages were dead-lettered as {{ $labels.reason }}.

      - alert: SluiceOnlyDeadLetters
        expr: max without (condition, level) (sluice_condition_active{condition="only-dead-letters"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Every message is dead-lettered.

      - alert: SluiceUnsetClock
        expr: increase(sluice_unset_clock_readings_total[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Readings are dated before 2001; the log names a meter whose clock is probably unset.

      - alert: SluiceRegisterEvents
        expr: increase(sluice_register_events_total[30m]) > 0
        labels: { severity: info }
        annotations:
          summary: Registers had events of the kind {{ $labels.kind }}; sluice verify lists them.

      - alert: SluiceSkippingEverything
        expr: >-
          increase(sluice_messages_total{outcome="skipped"}[30m]) > 0
          and ignoring (outcome) increase(sluice_messages_total{outcome="stored"}[30m]) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Messages are acked as skipped, and none is stored.

      - alert: SluiceNoMessages
        # A worker that is full takes no messages either, nor does a standby.
        expr: sluice_last_message_age_seconds > 900 and sluice_held_messages == 0 unless sluice_standby == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No message has come for {{ $value | humanizeDuration }}.

      - alert: SluiceAcksFailing
        expr: rate(sluice_failed_acks_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Acks on the {{ $labels.source }} subscription keep failing.

      - alert: SluiceHeapNearlyFull
        # The lowest point of the sawtooth is what garbage collection cannot free.
        expr: min_over_time(sluice_process_heap_used_bytes[10m]) / sluice_process_heap_limit_bytes > 0.75
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The heap stays {{ $value | humanizePercentage }} full.

      - alert: SluiceDiscarding
        expr: increase(sluice_discarded_readings_total[30m]) > 0
        labels: { severity: info }
        annotations:
          summary: A development setting is discarding readings as {{ $labels.reason }}.
