// Sessions on a real application become tests that pass again and again, beside each other, with no edit.
import { equal } from 'node:assert/strict';
import { test } from 'node:test';
import { startGitea } from '../support/gitea.mjs';
import { PASSWORD } from '../support/recording.mjs';
import { World } from '../support/world.mjs';

const createSignInCode = (password) =>
  `I.amOnPage('/user/login'); I.fillField('Username', 'ada'); I.fillField('Password', ${password}); I.pressKey('Enter')`;
const SIGN_IN = createSignInCode("env('APP_PASSWORD')");

/** The calls of each session. */
const FLOWS = {
  'create a repository with a literal name': [
    SIGN_IN,
    "I.amOnPage('/repo/create'); I.fillField('Repository Name', 'orchard'); I.selectOption('License', 'MIT')",
    "I.click('Create Repository'); I.seeInCurrentUrl('/ada/orchard'); I.see('LICENSE')",
  ],
  'close an issue': [
    SIGN_IN,
    `I.amOnPage('/ada/garden/issues/new'); const title = unique('Hose'); I.fillField('Title', title);
     I.click('Create Issue'); I.see(title); const [, number] = /issues\\/(\\d+)/.exec(await I.grabCurrentUrl());
     I.click('Close Issue'); I.see('closed this issue');
     I.amOnPage('/ada/garden/issues?state=closed'); I.click(title); I.seeInCurrentUrl('/issues/' + number)`,
  ],
  'edit and delete a label': [
    SIGN_IN,
    `I.amOnPage('/ada/garden/labels'); const name = 'triage ' + Date.now(); const row = \`li:has-text("\${name}")\`;
     I.click('New Label'); I.fillField('Label name', name); I.fillField('[name=color]', '#00aabb'); I.click('Label name');
     I.click('Save'); I.click('Edit', row); I.fillField('Description', 'Reviewed'); I.click('Save');
     assert.includes(await I.grabTextFrom(row), 'Reviewed');
     I.click('Delete', row); I.click('Confirm'); I.see('The label has been deleted'); I.dontSee(name)`,
  ],
  'attach a file to an issue': [
    SIGN_IN,
    `I.amOnPage('/ada/garden/issues/new'); I.fillField('Title', 'Readings ' + crypto.randomUUID().slice(0, 8));
     I.attachFile('Drop files', 'readings.txt'); I.see('Remove file')`,
    "I.click('Create Issue'); I.see('readings.txt')",
  ],
  'refuse a wrong password': [createSignInCode("'not-my-password'"), "I.see('Username or password is incorrect')"],
  'sign out': [SIGN_IN, `I.click('role=menu[name="Profile and Settings…"]'); I.click('Sign Out'); I.see('Sign In')`],
};

test('flows recorded on Gitea pass five times in a row with four workers', async (t) => {
  const world = new World(t, { '.env': `APP_PASSWORD=${PASSWORD}\n`, 'readings.txt': '12' });
  world.write({ 'rehearse.toml': `base_url = "${await startGitea(world, PASSWORD)}"\n` });
  const agent = await world.stdio();
  for (const [name, calls] of Object.entries(FLOWS)) {
    const page = await agent.open();
    for (const code of calls) await page.ok(code);
    const saved = await page.save({ name });
    const { execution_id } = saved.replay;
    const { status } = await agent.json('get_execution_status', { execution_id, wait: true });
    equal(status, 'completed', JSON.stringify(saved, null, 1));
    equal(saved.not_saved, undefined);
    await page.stop();
  }
  for (let round = 0; round < 5; round++) {
    const { code, text } = await world.cli(['run', '--workers', '4']);
    equal(code, 0, text);
  }
});
