// A key or token reaches no test file, even where the app does not take it in a password field.
import { doesNotMatch, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { startRecorder } from './support/recording.mjs';

test('a key that is typed into a text field becomes an environment variable', async (t) => {
  const html = '<label>Token name <input name=token_name></label><label>API key <input name=api_key></label>';
  const { world, recordTest } = await startRecorder(t, { '/': html });
  const saved = await recordTest([
    "I.fillField('Token name', 'nightly-deployment'); I.fillField('API key', 'key_51Hx9Qw7Zr2Lm')",
  ]);
  equal(saved.test.steps[1].text, 'nightly-deployment');
  match(saved.test.steps[2].text, /^\$\{env\.APP_/);
  doesNotMatch(world.read(saved.path) + JSON.stringify(saved), /key_51Hx9Qw7Zr2Lm/);
});

test('a JSON Web Token in the argument of a script becomes an environment variable', async (t) => {
  const { world, recordTest } = await startRecorder(t, { '/': 'Home' });
  const token = 'eyJhbGciOiJub25lIn0.eyJzdWIiOiJ0ZXN0In0.c2lnbmF0dXJl';
  const saved = await recordTest([
    `I.executeScript((token) => localStorage.setItem('auth', token), '${token}'); I.see('Home')`,
  ]);
  match(world.read(saved.path), /env\.APP_SECRET/);
  doesNotMatch(world.read(saved.path), /eyJ/);
});
