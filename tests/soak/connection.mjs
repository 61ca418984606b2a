// One client's MCP and REST connections, with a deadline on every call.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { Agent, TOKEN } from '../support/world.mjs';

/** The server promises a reply within 25 s. */
export const DEADLINE_SECONDS = 30;
const headers = { authorization: `Bearer ${TOKEN}` };

export class Hang extends Error {}

export async function inTime(what, work) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Hang(`${what} took over ${DEADLINE_SECONDS} s`)), DEADLINE_SECONDS * 1000);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

export class Connection {
  #life = new AbortController();
  #agent = new Agent(new Client({ name: 'soak', version: '1' }));
  #connected;

  constructor(url) {
    this.url = url;
  }

  get isDead() {
    return this.#life.signal.aborted;
  }

  /** Drops the sockets without a goodbye, which is all that a server sees of a killed client. */
  kill() {
    this.#life.abort();
    return this.#agent.client.close();
  }

  async rest(line, body) {
    const [method, route] = line.split(' ');
    const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.any([this.#life.signal]) };
    return inTime(
      line,
      fetch(this.url + route, request).then(async (reply) => {
        const text = await reply.text();
        if (!reply.ok) throw new Error(`${line}: ${reply.status} ${text}`);
        return JSON.parse(text);
      }),
    );
  }

  async tool(name, input) {
    this.#life.signal.throwIfAborted();
    this.#connected ??= this.#agent.client.connect(
      new StreamableHTTPClientTransport(new URL(`${this.url}/mcp`), { requestInit: { headers } }),
    );
    return inTime(
      name,
      this.#connected.then(() => this.#agent.ok(name, input)),
    );
  }
}
