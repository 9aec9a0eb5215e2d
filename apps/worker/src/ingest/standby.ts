import { Inject, Injectable } from '@nestjs/common';
import { type Log, systemClock as clock, ThrottledLog, waitAtMost } from '#common';
import { SettingsError } from '#config';
import { Election, type Role } from '#control';
import type { Delivery } from '#pipeline';
import { isMisconfigured } from '#storage';
import { LiveSettings } from '../config/live-settings';
import { InfluxNodes } from '../influx/influx-nodes';
import { Lifecycle } from '../config/lifecycle';
import { Subscriptions } from '../pubsub/subscriptions';
import { LOG } from '../config/tokens';

/** A shutdown waits this long for InfluxDB to take the last heartbeat. */
const LAST_HEARTBEAT_MS = 1000;

/** Decides when the worker takes messages: always, or with `STANDBY` while no other of its group does. */
@Injectable()
export class Standby {
  role: Role;

  constructor(
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(InfluxNodes) private readonly nodes: InfluxNodes,
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(LOG) private readonly log: Log,
  ) {
    this.role = live.current.STANDBY ? 'standby' : 'active';
  }

  start(receive: (delivery: Delivery) => void): void {
    const { nodes, subscriptions, lifecycle, log } = this;
    if (!this.live.current.STANDBY) {
      subscriptions.start(receive);
      return;
    }
    const throttledLog = new ThrottledLog(log, clock);
    const election = new Election(clock, nodes, {
      canReceive: () => subscriptions.main.problem === undefined,
      onRole: (role, rival) => {
        this.role = role;
        if (role === 'active') {
          log.info({ role }, 'Taking messages, since no other worker of the group does');
          subscriptions.start(receive);
        } else {
          log.info({ role, active: rival?.name }, 'Standing by, since another worker is active');
          subscriptions.pause();
        }
      },
      onError: (error) => {
        const problem = `STANDBY cannot use the workers' heartbeats: ${(error as Error).message}`;
        // An account that may only write would stand by for ever, and seem ready.
        if (isMisconfigured(error) && !election.hasHeard) throw new SettingsError([problem]);
        throttledLog.warn('election', {}, problem);
      },
    });
    election.run(lifecycle.stopping).catch((error: unknown) => lifecycle.fail(error));
  }

  /** Tells a standby to take over now, while this worker drains. It never rejects. */
  async handOver(): Promise<void> {
    const { nodes } = this;
    nodes.heartbeat = { ...nodes.heartbeat, role: 'stopped' };
    // If this fails, a standby takes over all the same, once the heartbeats have lapsed.
    await waitAtMost(clock, LAST_HEARTBEAT_MS, nodes.announce()).catch(() => undefined);
  }
}
