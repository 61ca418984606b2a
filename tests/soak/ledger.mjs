// What the server has told its clients, and where that was wrong.
import { Hang } from './connection.mjs';

export const isFinal = (status) => ['completed', 'failed', 'stopped', 'skipped'].includes(status);
/** How long after a fault the server may still be finding out about it. */
const AFTERMATH_MS = 1000;

export class Ledger {
  runs = new Map();
  counts = {};
  problems = { falsePasses: new Set(), hangs: new Set(), records: new Set(), unexplained: new Set() };
  #calmFrom = 0;

  constructor(app) {
    this.app = app;
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Does something that may make any work in progress fail. */
  async disturb(fault) {
    this.#calmFrom = Infinity;
    return fault().finally(() => {
      this.#calmFrom = Date.now() + AFTERMATH_MS;
    });
  }

  failed(error, began) {
    if (error instanceof Hang) this.problems.hangs.add(error.message);
    else if (began > this.#calmFrom) this.problems.unexplained.add(error.message);
  }

  passed(what, nonce) {
    const missed = this.app.missed(nonce);
    if (missed.length) this.problems.falsePasses.add(`${what} passed without reaching ${missed.join(', ')}`);
  }

  acknowledged(id, test, nonce) {
    this.runs.set(id, { test, nonce });
    this.count('runs');
  }

  reported(id, { status, error }) {
    const run = this.runs.get(id);
    if (run.verdict && run.verdict !== status)
      this.problems.records.add(`${id} was ${run.verdict}, and is now ${status}: ${error}`);
    if (status === 'completed' && run.test !== 'sound')
      this.problems.falsePasses.add(`${id} passed, though it is "${run.test}"`);
    else if (status === 'completed') this.passed(id, run.nonce);
    if (run.verdict || !isFinal(status)) return;
    run.verdict = status;
    this.count(`${run.test === 'sound' ? 'sound' : 'doomed'} runs ${status}`);
  }

  /** Reads every acknowledged run again. None may be under way. */
  async audit(connection) {
    for (const id of this.runs.keys()) {
      try {
        const state = await connection.rest(`GET /api/execution/status/${id}`);
        this.reported(id, state);
        if (!isFinal(state.status)) this.problems.records.add(`${id} is still ${state.status} on an idle server`);
      } catch (error) {
        if (error instanceof Hang) throw error;
        this.problems.records.add(error.message);
      }
    }
  }
}
