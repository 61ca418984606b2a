// The processes behind a Firefox session.
import { match, ok } from 'node:assert/strict';
import { test } from 'node:test';
import { World, until } from '../support/world.mjs';

test('a killed driver fails only its session, and a killed server leaves no Firefox', async (t) => {
  const world = new World(t);
  const agent = await world.stdio(['--browser', 'firefox']);
  const doomed = await agent.open('data:text/html,One');
  const drivers = world.browsers().filter(({ command }) => command.includes('geckodriver'));
  const other = await agent.open('data:text/html,Two');
  ok(drivers.length);
  drivers.forEach(({ pid }) => process.kill(pid, 'SIGKILL'));
  match(await doomed.fails("I.see('One')"), /the browser ended/);
  await other.ok("I.see('Two')");

  ok(world.browsers().length > 1);
  process.kill(agent.pid, 'SIGKILL');
  await until(() => !world.browsers().length, 10);
});
