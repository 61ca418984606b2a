// The sign-in at the start of a session becomes a flow that tests share.
import { deepEqual, doesNotMatch, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { PASSWORD, createAccountApp, startRecorder } from './support/recording.mjs';
import { go, see } from './support/world.mjs';

const env = { APP_PASSWORD: PASSWORD };
const createSignInCode = (user = 'ada', password = "env('APP_PASSWORD')") =>
  `I.fillField('User', '${user}'); I.fillField('Password', ${password}); I.click('Sign in');`;
const OPEN_REPORTS = "I.click('Reports'); I.see('No reports')";

test('saved tests call one flow, sign in once, and start_browser begins signed in with it', async (t) => {
  const state = {};
  const { world, agent, recordTest, assertExitCode } = await startRecorder(t, createAccountApp(state), { env });
  const { test: saved } = await recordTest([`${createSignInCode()} I.see('Signed in successfully')`, OPEN_REPORTS]);
  deepEqual(saved.steps[0], { action: 'call', file: 'logins.yaml', flow: 'login_ada' });
  world.write({ 'qa/logins.yaml': `${world.read('qa/logins.yaml')}# A comment\n` });
  const flows = world.read('qa/logins.yaml');
  match(flows, /Signed in successfully/);
  await recordTest([`${createSignInCode()} I.see('Signed in successfully')`, OPEN_REPORTS], { name: 'second' });
  equal(world.read('qa/logins.yaml'), flows);

  state.signIns.length = 0;
  match(await agent.ok('start_browser', { account: 'ada' }), /Home of ada/);
  await agent.ok('run_code', { code: OPEN_REPORTS });
  const third = await agent.json('save_case', { name: 'third' });
  deepEqual([third.replay.status, third.variables], ['completed', ['APP_PASSWORD']]);
  await assertExitCode(0);
  deepEqual(state.signIns, []);
  match(
    await agent.fails('start_browser', { account: 'eve' }),
    /no saved sign-in for the account `eve`; the accounts are: ada/,
  );
});

test('each account gets its own flow and its own variable', async (t) => {
  const { world, recordTest } = await startRecorder(t, createAccountApp({}));
  const first = await recordTest([createSignInCode('ada', `'${PASSWORD}'`), OPEN_REPORTS]);
  const second = await recordTest([
    createSignInCode('bob', "'Birch-Door-9034'"),
    "I.click('Reports'); I.see('for bob')",
  ]);
  const third = await recordTest([createSignInCode('bob', "'Birch-Door-9034'"), OPEN_REPORTS]);
  deepEqual(
    [first, second, third].map(({ variables }) => variables),
    [['APP_PASSWORD'], ['APP_PASSWORD_2'], ['APP_PASSWORD_2']],
  );
  doesNotMatch(world.everythingWritten(), /Cedar-Lamp|Birch-Door/);
});

test('a test of the sign-in itself fills in the form in each run', async (t) => {
  const state = {};
  const { recordTest, assertExitCode } = await startRecorder(t, createAccountApp(state), { env });
  await recordTest([`${createSignInCode()} I.see('Home of ada')`]);
  state.signIns.length = 0;
  await assertExitCode(0);
  deepEqual(state.signIns, ['ada']);
});

test('a test that signs out or changes the password signs in by itself', async (t) => {
  const { world, recordTest, assertExitCode } = await startRecorder(t, createAccountApp({}), { env });
  const signOut = await recordTest([createSignInCode(), "I.click('Log out'); I.see('Goodbye')"]);
  const change = await recordTest([
    createSignInCode(),
    "I.click('Profile'); I.fillField('New password', 'Fresh-Moss-77'); I.fillField('Confirm', 'Fresh-Moss-77'); I.click('Update'); I.see('Password updated')",
  ]);
  deepEqual(
    [signOut, change].map(({ test: saved }) => [saved.steps[0].shared, saved.steps[0].steps[0].flow].join()),
    ['false,sign_in_ada', 'false,sign_in_ada'],
  );
  deepEqual(change.variables, ['APP_PASSWORD']);
  doesNotMatch(world.everythingWritten(), /Fresh-Moss/);
  await assertExitCode(0);
});

test('a sign-out that ends every login of the account does not fail the tests around it', async (t) => {
  const { recordTest, assertExitCode } = await startRecorder(t, createAccountApp({ endsAllSessions: true }), { env });
  await recordTest([createSignInCode(), `I.wait(1); ${OPEN_REPORTS}`], { name: 'a slow test' });
  await recordTest([createSignInCode(), "I.click('Log out'); I.see('Goodbye')"], { name: 'sign out' });
  await recordTest([createSignInCode(), `I.wait(1); ${OPEN_REPORTS}`], { name: 'the last test' });
  await assertExitCode(0, '--workers', '3');
});

test('a wrong password needs no variable, and is not written to the file', async (t) => {
  const { world, recordTest, assertExitCode } = await startRecorder(t, createAccountApp({}));
  const { variables } = await recordTest([`${createSignInCode('ada', "'Cedar-Lamp-2201'")} I.see('Try again')`]);
  deepEqual([variables, world.has('qa/logins.yaml')], [[], false]);
  doesNotMatch(world.everythingWritten(), /Cedar-Lamp/);
  await assertExitCode(0);
});

test('a second login in a test starts without the cookies of the first', async (t) => {
  const { world, web } = await startRecorder(t, createAccountApp({}));
  const createLogin = (account, password) => ({
    action: 'login',
    account,
    steps: [
      go(web.url),
      { action: 'type', selector: '[name=user]', text: account },
      { action: 'type', selector: '[name=password]', text: password },
      { action: 'click', selector: 'button' },
    ],
    check: see(`Home of ${account}`).assertion,
  });
  const { code, text } = await world.run([createLogin('ada', PASSWORD), createLogin('bob', 'Birch-Door-9034')]);
  equal(code, 0, text);
});

test('a cleared recording is saved with its sign-in and the page that it was on', async (t) => {
  const { agent, openSession, savePage } = await startRecorder(t, createAccountApp({}), { env });
  const page = await openSession();
  await page.ok(`${createSignInCode()} I.click('Profile'); I.click('Reports')`);
  await agent.ok('edit_recording', { clear: true });
  await page.ok("I.see('No reports'); I.click('Profile'); I.see('New password')");
  const { steps } = (await savePage(page)).test;
  deepEqual([steps[0].flow, steps[1], steps.length], ['login_ada', { action: 'navigate', url: '/reports' }, 5]);
});
