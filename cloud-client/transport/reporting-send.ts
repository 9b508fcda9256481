import type { Method, Send } from './send.ts';

/** Few and fixed, so that they can be the values of a metric's label. */
export type CallOutcome =
  'ok' | 'unauthorized' | 'forbidden' | 'absent' | 'throttled' | 'refused' | 'server-error' | 'no-reply';

export interface CallReport {
  method: Method;
  outcome: CallOutcome;
  /** Undefined when no reply came. */
  status?: number;
}

const outcomes: Record<number, CallOutcome> = {
  401: 'unauthorized',
  403: 'forbidden',
  404: 'absent',
  429: 'throttled',
};

function outcomeOf(status: number): CallOutcome {
  if (status >= 500) return 'server-error';
  return outcomes[status] ?? (status < 300 ? 'ok' : 'refused');
}

/** Reports each exchange, except one that its caller cancelled. */
export function reportingSend(send: Send, onCall: (report: CallReport) => void): Send {
  const report = (call: CallReport): void => {
    try {
      onCall(call);
    } catch {
      // A faulty listener must not make us lose the reply to a write.
    }
  };
  return async (request) => {
    const { method, signal } = request;
    const reply = await send(request).catch((error: unknown) => {
      if (!signal?.aborted) report({ method, outcome: 'no-reply' });
      throw error;
    });
    report({ method, outcome: outcomeOf(reply.status), status: reply.status });
    return reply;
  };
}
