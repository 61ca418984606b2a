// What each mode of bench.mjs measures, and of whom.
import { agents, connect } from './agents.mjs';
import { peakPss, pss } from './pss.mjs';
import { replay, runners } from './suites.mjs';

/** @typedef {{ scratch: string, browser: string, binary?: string, workers: number, tests: number, only?: string[] }} Options */
/** @typedef {(app: import('./apps.mjs').App, options: Options) => import('./compare.mjs').Contestant[]} Mode */
/** @typedef {import('./compare.mjs').Figures} Figures */
/** @typedef {Awaited<ReturnType<typeof connect>>} Server */

const SESSIONS = 10;

/** @type {(names: string[], options: Options) => string[]} */
function chosen(names, { only = names, binary }) {
  const unknown = only.find((name) => !names.includes(name));
  if (unknown) throw new Error(`${unknown} is not one of this mode's contestants: ${names.join(', ')}`);
  return only.filter((name) => name !== 'rehearse' || binary);
}

/** @type {(names: string[], options: Options, flows: number, measure: (name: string) => Promise<Figures>) => import('./compare.mjs').Contestant[]} */
const each = (names, options, flows, measure) =>
  chosen(names, options).map((name) => ({ name, flows, measure: () => measure(name) }));

/**
 * Lets `work` start servers of one kind, and closes them all after it.
 * @type {(options: Options, work: (start: () => Promise<Server>) => Promise<Figures>) => (name: string) => Promise<Figures>}
 */
const withServers = (options, work) => async (name) => {
  /** @type {Server[]} */
  const servers = [];
  try {
    return await work(async () => {
      servers.push(await connect(name, options));
      return servers.at(-1);
    });
  } finally {
    await Promise.all(servers.map((server) => server.close()));
  }
};

/** @type {Record<string, Mode>} */
export const modes = {
  loop: (app, options) =>
    each(
      Object.keys(agents),
      options,
      2,
      withServers(options, async (start) => {
        const server = await start();
        await server.run(app.nextFlow());
        return { ...(await server.run(app.nextFlow())), ...server.startup };
      }),
    ),

  snapshot: (app, options) =>
    each(
      Object.keys(agents),
      options,
      0,
      withServers(options, async (start) => (await start()).look(`${app.url}/large`)),
    ),

  suite: (app, options) =>
    each(
      Object.keys(runners),
      options,
      options.tests,
      (name) => replay(name, Array.from({ length: options.tests }, app.nextFlow), options).ended,
    ),

  memory: (app, options) =>
    each(
      ['rehearse', 'playwright-mcp'],
      options,
      0,
      withServers(options, async (start) => {
        const [firstPage] = app.nextFlow();
        /** @type {Server[]} */
        const servers = [];
        for (let session = 0; session < SESSIONS; session++) {
          if (servers[0]?.addSession) {
            await servers[0].addSession(firstPage);
          } else {
            servers.push(await start());
            await servers.at(-1).run([firstPage]);
          }
        }
        return pss(servers.map(({ pid }) => pid));
      }),
    ),

  scale: (app, options) =>
    [options.tests, options.tests * 10].flatMap((tests) =>
      chosen(['rehearse'], options).map((name) => ({
        name: `${name}, ${tests} tests`,
        flows: tests,
        async measure() {
          const { pid, ended } = replay(name, Array.from({ length: tests }, app.nextFlow), options);
          const peaks = await peakPss(pid, ended);
          return { ms_per_test: (await ended).ms / tests, ...peaks };
        },
      })),
    ),
};
