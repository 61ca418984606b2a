// The soak test. SOAK_SEED repeats a script of jobs and faults, though not their timing.
import { deepEqual, ok } from 'node:assert/strict';
import { hosted } from '../support/hosted.mjs';
import { app as startApp } from './app.mjs';
import { SoakClient } from './client.mjs';
import { Connection, inTime } from './connection.mjs';
import { comesToRest, everySlotOpens, isFlat, nothingRemains, restingUsage } from './leaks.mjs';
import { Ledger } from './ledger.mjs';
import { Server } from './server.mjs';
import { storm } from './storm.mjs';
import { tunnel as startTunnel } from './tunnel.mjs';

const CLIENTS = 20;
const SETTINGS = '[run]\nstep_timeout = 20\n[sessions]\nttl = 3\n';

async function setUp(t) {
  const [host, app] = [await hosted(t), await startApp(t)];
  const { world } = host;
  world.write({ 'rehearse.toml': SETTINGS });
  const [server, ledger, cases] = [new Server(world), new Ledger(app), {}];
  const [tunnel] = await Promise.all([startTunnel(host, app), server.start()]);
  const ask = (question) => {
    const connection = new Connection(server.url);
    return question(connection).finally(() => connection.kill());
  };
  for (const [name, steps] of Object.entries(app.tests)) {
    const text = JSON.stringify({ vars: { nonce: 'none' }, steps });
    cases[name] = (
      await ask((connection) => connection.rest('POST /api/cases/project/default', { name, dsl_content: text }))
    ).id;
  }
  const clients = Array.from({ length: CLIENTS }, () => new SoakClient({ server, app, cases, ledger }));
  const dismiss = () => Promise.all(clients.map((client) => client.kill()));
  world.cleanups.push(dismiss);
  return { world, app, server, tunnel, ledger, cases, clients, ask, dismiss };
}

/** The last two stages must spare the server: its usage after one is the baseline for the other. */
export async function soak(t, { seed: usualSeed, stages }) {
  const seed = process.env.SOAK_SEED ?? usualSeed;
  // A diagnostic would not be shown until the end, which a stuck run may never reach.
  console.log(`SOAK_SEED=${seed}`);
  const rig = await setUp(t);
  const { world, server, tunnel, ledger, ask } = rig;
  const audit = () => ask((connection) => ledger.audit(connection));
  const usages = [];

  for (const stage of stages) {
    await t.test(`${stage.name}: every slot comes back, and no actor crashes`, async (t) => {
      await storm(rig, stage, seed, t.signal);
      await rig.dismiss();
      await ask(comesToRest);
      await audit();
      await ask(everySlotOpens);
      usages.push(await restingUsage(server));
      t.diagnostic(JSON.stringify(usages.at(-1)));
    });
  }
  await t.test('memory, descriptors and processes are flat', () =>
    isFlat(usages[stages.length - 2], usages[stages.length - 1]),
  );
  await t.test('a shutdown leaves nothing', async () => {
    const codes = await inTime('the shutdown', Promise.all([server.stop('SIGTERM'), tunnel.stop()]));
    await nothingRemains(world);
    deepEqual(codes, [0, 0]);
  });
  await server.start();
  await audit();

  const none = (problems) => () =>
    ok(!problems.size, `${problems.size} in all:\n${[...problems].slice(0, 10).join('\n')}`);
  await t.test('no false pass', none(ledger.problems.falsePasses));
  await t.test('no hang', none(ledger.problems.hangs));
  await t.test('no acknowledged record is lost or changed', none(ledger.problems.records));
  await t.test('nothing fails without a fault', none(ledger.problems.unexplained));
  await t.test('work got done between the faults', () => {
    deepEqual(
      ['sound runs completed', 'doomed runs failed', 'sessions completed'].filter((what) => !ledger.counts[what]),
      [],
    );
  });
  t.diagnostic(
    Object.entries(ledger.counts)
      .sort()
      .map(([what, count]) => `${what} ${count}`)
      .join(', '),
  );
}
