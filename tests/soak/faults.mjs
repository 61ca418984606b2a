// The faults. Each resolves once it is over.
import { rejects } from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/world.mjs';
import { WAYS } from './client.mjs';
import { descendants, kill } from './proc.mjs';

/** A server may hold a verdict back until it can be recorded. */
const LONGEST_FULL_DISK_MS = 4000;

export function faults({ world, server, clients, tunnel, ledger, cases, ask }, choose) {
  const own = (isWanted) => {
    const pids = new Set(descendants(server.pid).map(({ pid }) => pid));
    return world
      .browsers()
      .filter(({ pid, command }) => pids.has(pid) && isWanted(command))
      .map(({ pid }) => pid);
  };
  /** The clients may have finished, so it opens a page to have something to kill. The TTL ends that session. */
  const killWhenFound = (victims) =>
    until(async () => {
      if (victims().map(kill).includes(true)) return true;
      await Promise.allSettled([ask((connection) => connection.tool('start_browser'))]);
      return false;
    });
  const tab = () => choose.shuffle(own((command) => command.includes('--type=renderer'))).slice(0, 1);
  // Debian starts Chromium from a script, and killing only that would leave the browser running.
  const browser = () => own((command) => !command.includes('--type='));
  const crash = async () => {
    await server.stop('SIGKILL');
    await Promise.all(clients.map((client) => client.kill()));
    await server.start();
  };
  /** A run of its own makes sure that a verdict is due while the disk is full. */
  const fillDisk = () =>
    ask(async (connection) => {
      const nonce = randomUUID();
      const start = () => WAYS.rest.start(connection, cases.sound, { nonce });
      const { execution_id: id } = await start();
      ledger.acknowledged(id, 'sound', nonce);
      await server.fillDisk();
      await rejects(start(), /run: 5\d\d /, 'a run that cannot be recorded is refused');
      const verdict = connection.tool('get_execution_status', { execution_id: id, wait: true });
      await Promise.race([
        verdict.then((reply) => ledger.reported(id, JSON.parse(reply))),
        sleep(LONGEST_FULL_DISK_MS, null, { ref: false }),
      ]);
    });
  const disturbing = (fault) => () => ledger.disturb(fault);
  return {
    tab: disturbing(() => killWhenFound(tab)),
    browser: disturbing(() => killWhenFound(browser)),
    server: disturbing(crash),
    'full disk': disturbing(() => fillDisk().finally(() => server.freeDisk())),
    'server on a full disk': disturbing(() => fillDisk().finally(crash)),
    client: () => choose.pick(clients).kill(),
    relay: tunnel.killRelay,
  };
}
