// A real Selenium Grid on loopback: a hub, and a node each for Chromium and Firefox.
import { deepEqual, equal, match } from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import { test } from 'node:test';
import { site } from '../support/site.mjs';
import { World, check, go, see, sh, until } from '../support/world.mjs';

const which = (program) => execFileSync('which', [program], { encoding: 'utf8' }).trim();
const freePort = () =>
  new Promise((resolve) => {
    const server = net.createServer().listen(0, '127.0.0.1', () => {
      const { port } = server.address();
      server.close(() => resolve(port));
    });
  });

async function startGrid(world) {
  const [hub, publish, subscribe] = [await freePort(), await freePort(), await freePort()];
  const start = async (role, name, port, settings) => {
    fs.writeFileSync(
      `${world.tmp}/${name}.toml`,
      `[server]\nhost = "127.0.0.1"\nport = ${port}\n[events]\npublish = "tcp://127.0.0.1:${publish}"\nsubscribe = "tcp://127.0.0.1:${subscribe}"\n${settings}`,
    );
    const env = { ...process.env, SE_OFFLINE: 'true', SE_AVOID_STATS: 'true', TMPDIR: world.tmp };
    const child = spawn(
      'java',
      ['-XX:TieredStopAtLevel=1', '-jar', process.env.SELENIUM_JAR, role, '--config', `${world.tmp}/${name}.toml`],
      { detached: true, stdio: 'ignore', env },
    );
    let isAlive = true;
    const kill = () => isAlive && !(isAlive = false) && process.kill(-child.pid, 'SIGKILL');
    world.cleanups.push(kill);
    return kill;
  };
  const url = `http://127.0.0.1:${hub}`;
  const node = async (browser, driver) =>
    start(
      'node',
      browser,
      await freePort(),
      `[node]\ngrid-url = "${url}"\ndetect-drivers = false\nselenium-manager = false
    [[node.driver-configuration]]\ndisplay-name = "${browser}"\nmax-sessions = 1\nwebdriver-executable = "${which(driver)}"\nstereotype = '{"browserName": "${browser}"}'`,
    );
  await start('hub', 'hub', hub, '[sessionqueue]\nsession-request-timeout = 20\nsession-request-timeout-period = 1');
  const kill = { chromium: await node('chrome', 'chromedriver'), firefox: await node('firefox', 'geckodriver') };
  const slots = () =>
    fetch(`${url}/status`)
      .then((reply) => reply.json())
      .then(
        ({ value }) => value.nodes.flatMap((it) => it.slots),
        () => [],
      );
  await until(async () => (await slots()).length === 2, 120);
  return { url, kill, isIdle: async () => (await slots()).every(({ session }) => !session) };
}

test('Selenium Grid', async (t) => {
  const [world, web] = [new World(t), await site(t, { '/': '<input><button onclick="this.append(`ne`)">Go</button>' })];
  const grid = await startGrid(world);
  const flow = [
    go(web.url),
    { action: 'type', selector: 'input', text: 'a' },
    { action: 'click', selector: 'button' },
    see('Gone'),
  ];
  const on = (browser) => ['--webdriver', grid.url, '--browser', browser, '--no-sandbox'];
  world.write({ 'queue/a.yaml': flow, 'queue/b.yaml': flow });

  for (const browser of ['chromium', 'firefox']) {
    await t.test(`${browser}: more workers than slots wait in the queue, and leave no session behind`, async () => {
      match((await world.cli(['run', 'queue', '--workers', '2', ...on(browser)])).text, /\n2 passed in/);
      await until(grid.isIdle, 5);
    });
  }

  await t.test('a Chromium node is driven over se:cdp, and Firefox says what it cannot do', async () => {
    const steps = [...flow, check('request_made', undefined, { url: '/' })];
    equal((await world.run(steps, { args: on('chromium') })).code, 0);
    match((await world.run(steps, { args: on('firefox') })).text, /driver cannot list the page's requests/);
  });

  await t.test("a queue that stays full fails the test with the Grid's reason", async () => {
    const holder = await (await world.stdio(on('chromium'))).open(web.url);
    const { code, text } = await world.run(flow, { args: on('chromium') });
    deepEqual([code, /gave no session: .*timed out/i.test(text)], [1, true], text);
    await holder.stop();
    await until(grid.isIdle, 10);
  });

  for (const browser of ['chromium', 'firefox']) {
    await t.test(`${browser}: a node that is lost in the middle fails its test, with that cause`, async () => {
      const run = world.run([go(web.url), sh(`touch ${browser}`), { ...see('never'), timeout: 100 }], {
        args: on(browser),
      });
      await until(() => world.has(browser), 60);
      grid.kill[browser]();
      const { code, failure } = await run;
      deepEqual([code, failure.cause], [1, 'browser_lost'], failure.message);
    });
  }
});
