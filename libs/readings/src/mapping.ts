import { createRequire } from 'node:module';
import { getHeapStatistics } from 'node:v8';
import type jsonata from 'jsonata';
import { InputError } from '#common';
import { bytesOf, ENCODING_ATTRIBUTE, parseJson } from './body';
import { FaultError } from './fault';
import { LIMITS } from './limits';
import { MemoryBudget, spendOnJson } from './memory';
import { FORMAT_ATTRIBUTE, type RawMessage } from './message';
import { printable } from './quote';

/** JSONata calls what is bound to this before each step. Its typings allow only a string. */
const STEP_HOOK = Symbol.for('jsonata.__evaluate_entry') as unknown as string;
/** No expression can name a variable that has a space in it. */
const WATCHDOG = 'the watchdog';
const STEPS_PER_CHECK = 100;
/** These take a string apart in a single step, which the watchdog cannot interrupt. */
const SPLITS_TEXT = /\$(eval|split|match|replace)\b/;
const BYTES_PER_SPLIT_CHARACTER = 1000;
const RESULT_COPIES = 8;

const ignore = (): undefined => undefined;

/**
 * Stops an evaluation that takes too much CPU time or memory. JSONata's own timeout goes by the
 * wall clock, so a busy or paused machine would dead-letter good messages.
 */
class Watchdog {
  private steps = 0;
  private start: NodeJS.CpuUsage | undefined;
  private startHeapBytes: number | undefined;
  private closed = false;
  private readonly limitMs: number;

  constructor(
    bodyBytes: number,
    private readonly memory: MemoryBudget,
  ) {
    const { baseMs, msPerMiB, maxMs } = LIMITS.mappingCpu;
    this.limitMs = Math.min(maxMs, baseMs + (msPerMiB * bodyBytes) / 2 ** 20);
  }

  step(): void {
    if (this.closed) throw new Error('the evaluation has ended');
    if (++this.steps % STEPS_PER_CHECK !== 0) return;
    // An evaluation never waits for I/O, so what the heap gains meanwhile is the mapping's.
    const heapBytes = getHeapStatistics().total_heap_size;
    this.startHeapBytes ??= heapBytes;
    this.memory.check(2 * (heapBytes - this.startHeapBytes), 'what MESSAGE_MAPPING_FILE builds');
    this.start ??= process.cpuUsage();
    const { user, system } = process.cpuUsage(this.start);
    if (user + system > this.limitMs * 1000) {
      throw new FaultError(
        'mapping-failed',
        `the mapping used over ${(this.limitMs / 1000).toFixed(1)} s of CPU time; look for a loop in MESSAGE_MAPPING_FILE, or send smaller messages`,
      );
    }
  }

  /** An object's values are evaluated side by side, and the rest run on after one has failed. */
  close(): void {
    this.closed = true;
  }
}

/** A JSONata expression that turns other JSON into Sluice's own form. */
export class Mapping {
  private readonly expression: jsonata.Expression;
  private latest: Promise<unknown> = Promise.resolve();

  /** Throws an `InputError` if `source` is not an expression. */
  constructor(
    private readonly source: string,
    fieldNames: readonly string[],
  ) {
    // Loaded here, so that it costs nothing to those who have no mapping.
    const compile = createRequire(__filename)('jsonata') as typeof jsonata;
    try {
      this.expression = compile(source, {
        stack: LIMITS.mappingDepth,
        sequence: LIMITS.mappingSequence,
      });
    } catch (cause) {
      throw new InputError(`MESSAGE_MAPPING_FILE is not valid JSONata: ${this.explain(cause)}`, {
        cause,
      });
    }
    this.expression.assign('fields', fieldNames);
    this.expression.assign(STEP_HOOK, (_node: unknown, _input: unknown, env: jsonata.Environment) =>
      (env.lookup(WATCHDOG) as Watchdog).step(),
    );
  }

  /** Undefined if the mapping yields nothing. Rejects with a `FaultError`. */
  apply(message: RawMessage): Promise<RawMessage | undefined> {
    // Messages take turns, or each would be charged for the others' CPU time and memory.
    const result = this.latest.then(() => this.evaluate(message));
    this.latest = result.then(ignore, ignore);
    return result;
  }

  private async evaluate(message: RawMessage): Promise<RawMessage | undefined> {
    const { attributes, publishTimeMs } = message;
    const bytes = bytesOf(message);
    const memory = new MemoryBudget();
    memory.spendOnText(bytes);
    const longestString = spendOnJson(bytes, memory);
    if (SPLITS_TEXT.test(this.source)) {
      memory.check(
        longestString * BYTES_PER_SPLIT_CHARACTER,
        'a string that the mapping may split',
      );
    }
    const publishTime = new Date(publishTimeMs).toISOString();
    const input = { data: parseJson(bytes), attributes, publishTime };
    const watchdog = new Watchdog(bytes.length, memory);
    try {
      const result: unknown = await this.expression.evaluate(input, { [WATCHDOG]: watchdog });
      if (result === undefined || result === null) return undefined;
      return {
        data: serialize(result, memory),
        attributes: { ...attributes, [ENCODING_ATTRIBUTE]: 'identity', [FORMAT_ATTRIBUTE]: 'json' },
        publishTimeMs,
        mapped: true,
      };
    } catch (error) {
      if (error instanceof FaultError) throw error;
      throw new FaultError(
        'mapping-failed',
        `MESSAGE_MAPPING_FILE failed: ${this.explain(error)}; try the message with sluice decode`,
        { cause: error },
      );
    } finally {
      watchdog.close();
    }
  }

  /** JSONata throws plain objects, whose messages may quote the sender's data. */
  private explain(error: unknown): string {
    const { message = 'unknown error', position } = error as Partial<jsonata.JsonataError>;
    const cause = printable(message, 200);
    if (position === undefined) return cause;
    const lines = this.source.slice(0, position).split('\n');
    return `line ${lines.length}, column ${Math.max(1, lines[lines.length - 1].length)}: ${cause}`;
  }
}

function serialize(result: unknown, memory: MemoryBudget): Buffer {
  // A result may hold one value many times over, so its size is checked as it grows.
  let size = 0;
  const text = JSON.stringify(result, (key, value: unknown) => {
    size += key.length + (typeof value === 'string' ? JSON.stringify(value).length + 4 : 6);
    if (size > LIMITS.bodyBytes) {
      throw new FaultError(
        'over-limit',
        "the mapping's result is too large; send smaller messages",
      );
    }
    // The result is written out, and then parsed while the message may still be in memory.
    memory.check(size * RESULT_COPIES, "the mapping's result");
    // JSON would write Infinity as null, and so turn a bad value into a gap.
    return typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
  });
  return Buffer.from(text);
}
