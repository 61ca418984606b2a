// A client that works through jobs, and connects again when it or the server has been killed.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/world.mjs';
import { Connection, DEADLINE_SECONDS, Hang } from './connection.mjs';
import { isFinal } from './ledger.mjs';

const PAUSE_MS = 200;

export const WAYS = {
  rest: {
    start: (connection, id, vars) =>
      connection.rest('POST /api/execution/run', { project_id: 'default', case_id: id, vars }),
    status: (connection, id) => connection.rest(`GET /api/execution/status/${id}`),
    open: async (connection, url) => (await connection.rest('POST /api/sessions', { url })).message,
    close: (connection, session) => connection.rest(`DELETE /api/sessions/${session}`),
  },
  mcp: {
    start: (connection, test, vars) => connection.tool('run_test', { test, vars }).then(JSON.parse),
    status: (connection, id) => connection.tool('get_execution_status', { execution_id: id }).then(JSON.parse),
    open: (connection, url) => connection.tool('start_browser', { url }),
    close: (connection, session) => connection.tool('stop_browser', { session }),
  },
};

export class SoakClient {
  constructor({ server, app, cases, ledger }) {
    Object.assign(this, { server, app, cases, ledger });
  }

  kill() {
    return this.connection?.kill();
  }

  /** Tries until the server has accepted the job, so that a refusal does not count as work. */
  async do({ test, way }, signal) {
    for (let isAccepted = false; !isAccepted;) {
      signal.throwIfAborted();
      const url = await until(() => this.server.url);
      if (this.connection?.isDead !== false) this.connection = new Connection(url);
      const [began, accept] = [
        Date.now(),
        () => {
          isAccepted = true;
        },
      ];
      try {
        await (test ? this.#run(WAYS[way], accept, test) : this.#explore(WAYS[way], accept));
      } catch (error) {
        if (/limit of \d+ sessions/.test(error.message)) this.ledger.count('refusals at the limit');
        else if (!this.connection.isDead) this.ledger.failed(error, began);
        await sleep(PAUSE_MS);
      }
    }
  }

  async #run(way, accept, test) {
    const [nonce, deadline] = [randomUUID(), Date.now() + DEADLINE_SECONDS * 1000];
    let state = await way.start(this.connection, this.cases[test], { nonce });
    const id = state.execution_id;
    accept();
    this.ledger.acknowledged(id, test, nonce);
    while (!isFinal(state.status)) {
      if (Date.now() > deadline) throw new Hang(`${id} is still ${state.status} after ${DEADLINE_SECONDS} s`);
      await sleep(PAUSE_MS);
      state = await way.status(this.connection, id);
    }
    this.ledger.reported(id, state);
    if (test === 'sound' && state.status !== 'completed') throw new Error(`${id} ${state.status}: ${state.error}`);
  }

  async #explore(way, accept) {
    const nonce = randomUUID();
    const session = (await way.open(this.connection, this.app.at('/form', nonce))).slice(0, 36);
    accept();
    this.ledger.count('sessions');
    try {
      const reply = await this.connection.tool('run_code', { session, code: this.app.code(nonce) });
      if (reply.includes('execution_id')) throw new Hang(`session ${session} did not finish its steps in one call`);
      this.ledger.passed(`session ${session}`, nonce);
      this.ledger.count('sessions completed');
    } finally {
      await way.close(this.connection, session);
    }
  }
}
