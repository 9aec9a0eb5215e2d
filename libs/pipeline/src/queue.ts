import type { HeldMessage } from './held-message';

/** A message's place in a queue. */
export interface Place {
  readonly message: HeldMessage;
  ahead: Place | undefined;
  behind: Place | undefined;
}

/** Messages that take turns. Any of them may leave, and the one that is then first is woken. */
export class Queue {
  private first: Place | undefined;
  private last: Place | undefined;

  get isEmpty(): boolean {
    return this.first === undefined;
  }

  get head(): HeldMessage | undefined {
    return this.first?.message;
  }

  isFirst(place: Place): boolean {
    return place === this.first;
  }

  join(message: HeldMessage): Place {
    const place = { message, ahead: this.last, behind: undefined };
    if (this.last) this.last.behind = place;
    else this.first = place;
    return (this.last = place);
  }

  /** Leaving twice does no harm. */
  leave(place: Place): void {
    const { ahead, behind } = place;
    if (!ahead && place !== this.first) return;
    if (ahead) ahead.behind = behind;
    else this.first = behind;
    if (behind) behind.ahead = ahead;
    else this.last = ahead;
    place.ahead = place.behind = undefined;
    if (!ahead) this.head?.wake();
  }
}
