import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { hosted } from '../support/hosted.mjs';
import { site } from '../support/site.mjs';

test('doctor installs playwright-core from the registry, and a session then works with it', async (t) => {
  const { world } = await hosted(t, { installed: false });
  // The user's own npm settings say where the registry is.
  Object.assign(world.env, process.env, {
    ...world.env,
    npm_config_userconfig: execFileSync('npm', ['config', 'get', 'userconfig'], { encoding: 'utf8' }).trim(),
  });
  const { code, text } = await world.cli(['doctor']);
  assert.equal(code, 0, text);
  assert.match(text, /hosted at .*playwright-core 1\.58\.0/);
  const web = await site(t, { '/': '<h1>Reached</h1>' });
  assert.match((await (await world.stdio()).task('Read', { url: web.url })).report, /It succeeded[^]*Read Reached/);
});
