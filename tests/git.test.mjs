// The check of git, commit messages and the workflows, on real repositories.
import { deepEqual, doesNotMatch, equal, match, ok, throws } from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { test } from 'node:test';
import { JUDGE, checked, commit, git, repository, suite, withRemote } from './support/projects.mjs';
import { github, jira } from './support/services.mjs';
import { site } from './support/site.mjs';
import { World, binary, processes, until } from './support/world.mjs';

const state = (world) => [
  git(world, 'for-each-ref'),
  fs.readFileSync(world.path('.git/index')),
  world.has('.git/FETCH_HEAD') && world.read('.git/FETCH_HEAD'),
  world.read('a b.txt'),
];

test('commits behind, real conflicts and uncommitted work are found, and nothing is touched', async (t) => {
  const world = repository(t, { 'a b.txt': 'one\n', 'sub/c.txt': 'one\n' });
  const push = withRemote(world);
  git(world, 'checkout', '-qb', 'work');
  git(world, 'push', '-qu', 'origin', 'work');
  const clean = await checked(world, ['git']);
  deepEqual(
    [clean.status, clean.upToDate, clean.code, clean.message],
    ['clean', true, 0, 'Branch work, compared with origin/work and origin/main.'],
  );

  push('main', { 'a b.txt': 'theirs\n' });
  push('work', { 'sub/c.txt': 'two\n' });
  deepEqual((await checked(world, ['git'])).findings, ['1 commit behind origin/work', '1 commit behind origin/main']);

  world.write({ 'a b.txt': 'ours!!\n' });
  const before = state(world);
  const dirty = await checked(world, ['git', '-p', 'sub']);
  deepEqual(
    [dirty.code, dirty.needsPull, dirty.needsMerge, dirty.hasConflicts, dirty.conflicts, dirty.uncommitted],
    [1, true, true, true, ['a b.txt'], 1],
  );
  deepEqual(state(world), before);

  commit(world);
  deepEqual((await checked(world, ['git'])).conflicts, ['a b.txt']);
  git(world, 'fetch', '-q');
  throws(() => git(world, 'merge', 'origin/main'));
  match((await checked(world, ['git'])).findings[0], /A merge has left conflicts in a b\.txt/);
  world.write({ 'a b.txt': 'both\n' });
  git(world, 'add', '-A');
  const merging = await checked(world, ['git']);
  deepEqual([merging.hasConflicts, merging.needsMerge], [false, false]);
});

test('no repository, no commit, no remote, a detached head and a worktree', async (t) => {
  const empty = new World(t);
  deepEqual(await checked(empty, ['git']).then((it) => [it.status, it.code]), ['not_configured', 2]);
  git(empty, 'init', '-qb', 'main');
  equal((await checked(empty, ['git'])).status, 'clean');

  const world = repository(t, { 'a.txt': 'one' });
  git(world, 'worktree', 'add', '-q', '--detach', '../tree');
  world.write({ 'a.txt': 'two', '../tree/a.txt': 'three' });
  commit(world);
  const { message, conflicts } = await checked(world, ['git', '-p', '../tree']);
  deepEqual([message, conflicts], ['A detached head, compared with main; there is no remote.', ['a.txt']]);
});

test('a remote that fails or hangs is unreachable, never up to date', async (t) => {
  const [world, web] = [
    repository(t, { 'rehearse.toml': '[checks]\ntimeout = 3' }),
    await site(t, { '/hang/info/refs': () => {} }),
  ];
  git(world, 'remote', 'add', 'origin', '../missing.git');
  const missing = await checked(world, ['git']);
  deepEqual([missing.status, missing.upToDate, missing.code], ['unreachable', false, 2]);
  match(missing.message, /does not appear to be a git repository/);
  git(world, 'remote', 'set-url', 'origin', `${web.url}/hang`);
  match((await checked(world, ['git'])).message, /origin gave no answer within 1\.5 s/);
  await until(() => !processes().some(({ command }) => command.includes(`${web.url}/hang`)));
});

test('a commit message says what changed, and refers to the ticket and pull request', async (t) => {
  const world = repository(t, { 'src/cart/total.js': 'one', 'src/cart/old.js': 'old', 'README.md': 'a' });
  const message = async (env) => (await world.cli(['commit-message'], env)).text.trim();
  equal(await message(), 'error: there is nothing to commit');
  world.write({ 'README.md': 'b' });
  equal(await message(), 'docs: update README.md\n\n- Update README.md');
  world.write({ 'src/cart/total.js': 'two' });
  git(world, 'mv', 'src/cart/old.js', 'src/cart/new.js');
  git(world, 'add', 'src');
  const list = '- Rename src/cart/old.js to src/cart/new.js\n- Update src/cart/total.js';
  equal(await message(), `chore(cart): update new.js and total.js\n\n${list}`);

  git(world, 'checkout', '-qb', 'dev-12-total');
  git(world, 'remote', 'add', 'origin', 'git@github.example:acme/shop.js.git');
  const [tickets, hub] = [await jira(t, { type: 'Bug' }), await github(t, { head: 'acme:dev-12-total' })];
  equal(await message({ ...tickets.env, ...hub.env }), `fix(cart): Show the total\n\n${list}\n\nRefs: DEV-12, #7`);
  doesNotMatch(
    (await world.cli(['commit-message'], { ...tickets.env, JIRA_API_TOKEN: 'expired-token' })).out,
    /Refs|Show/,
  );
});

test('the pre-commit workflow passes only on evidence', async (t) => {
  const world = repository(t, suite(JUDGE));
  const push = withRemote(world);
  git(world, 'checkout', '-qb', 'work');
  const run = (args = [], env = {}) =>
    world.cli(['workflow', 'pre-commit', ...args], env).then(({ code, out }) => `${code} ${out}`);
  world.write({ 'sum.js': 'good, again' });
  match(await run(), /^0 PASSED\n[^]*unit passed[^]*Git: clean[^]*Jira: not configured[^]*chore: update sum\.js/);
  match(
    await run([], { JIRA_BASE_URL: `${(await site(t)).url}/status/500`, JIRA_API_TOKEN: 'a-token' }),
    /^0 PASSED, with findings/,
  );
  match(await run([], { REHEARSE_ENVIRONMENTS_URL: `${(await site(t)).url}/status/500` }), /^2 NOT VERIFIED/);

  // What is staged is broken, though the work tree is not.
  world.write({ 'sum.js': 'bad' });
  git(world, 'add', '-A');
  world.write({ 'sum.js': 'good' });
  match(await run(), /^2 NOT VERIFIED[^]*not staged: sum\.js/);

  // An earlier commit on the branch broke it.
  git(world, 'commit', '-qm', 'broken');
  git(world, 'checkout', '-q', '.');
  world.write({ 'README.md': 'words' });
  match(await run(), /^1 FAILED[^]*1 is not 2/);

  world.write({ 'sum.js': 'good' });
  push('main', { 'other.txt': 'new' });
  match(await run(), /^0 PASSED, with findings[^]*1 commit behind origin\/main/);
  match(await run(['--strict']), /^1 FAILED/);
  push('main', { 'README.md': 'other words' });
  match(await run(), /^1 FAILED[^]*would conflict in README\.md/);
  match((await repository(t, {}).cli(['workflow', 'pre-commit'])).out, /^NOT VERIFIED[^]*no tests were found/);
});

test('the review tools are off by default, and the workflows are errors when tests fail', async (t) => {
  const world = repository(t, { ...suite(JUDGE), 'hard.js': `function hard(a) { return ${'a && '.repeat(12)}a; }` });
  ok((await (await world.stdio()).client.listTools()).tools.every(({ name }) => !/^(check|workflow)_/.test(name)));
  const agent = await world.stdio(['--tools', 'review,watch']);
  equal((await agent.json('check_git_status')).status, 'clean');
  for (const name of ['check_github_pr', 'analyze_pr_resolutions', 'check_jira', 'check_environments'])
    equal((await agent.json(name)).status, 'not_configured');
  equal(await agent.ok('generate_commit_message'), 'There is nothing to commit.');
  match(
    await agent.ok('workflow_test_suite', { files: ['hard.js'] }),
    /^PASSED, with findings[^]*hard\.js:1 hard: 13[^]*unit passed/,
  );
  match(await agent.ok('workflow_dev_setup'), /^PASSED\n\nWatching[^]*Git: clean/);

  world.write({ 'sum.js': 'bad' });
  equal((await agent.json('get_status', { wait: true })).lastRun.status, 'failed');
  for (const name of ['workflow_test_suite', 'workflow_pre_commit', 'workflow_health_check'])
    match(await agent.fails(name), /^FAILED[^]*1 is not 2/);
  equal((await agent.json('get_status')).running, true);
});

test('as a hook it keeps the tests out of the repository, and passes only what the commit holds', async (t) => {
  const own = 'cd "$(mktemp -d)" && git init -q && echo 1 > fixture && git add -A; cd - > /dev/null';
  const files = Object.entries(suite(`${own}; test -f helper.js && ${JUDGE}`)).map(([name, text]) => [
    `app/${name}`,
    text,
  ]);
  const world = repository(t, { ...Object.fromEntries(files), '.gitignore': 'runs' });
  git(world, 'worktree', 'add', '-qb', 'work', '../tree');
  fs.writeFileSync(world.path('.git/hooks/pre-commit'), `#!/bin/sh\ncd app && exec '${binary}' workflow pre-commit`, {
    mode: 0o755,
  });
  const tree = { dir: world.path('../tree') };
  const attempt = () =>
    spawnSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-qam', 'x'], {
      cwd: tree.dir,
      env: world.env,
      encoding: 'utf8',
    });
  world.write({ '../tree/app/sum.js': 'good, with a helper', '../tree/app/helper.js': '' });
  match(attempt().stderr, /^NOT VERIFIED[^]*not staged: helper\.js/);
  git(tree, 'add', '-A');
  const { status, stderr } = attempt();
  equal(status, 0, stderr);
  equal(
    git(tree, 'ls-tree', '-r', '--name-only', 'HEAD'),
    '.gitignore\napp/helper.js\napp/rehearse.toml\napp/sum.js\n',
  );
  equal(git(world, 'status', '--short'), '');
});

test('without a main branch every test runs; a rewritten branch is no reason to pull; leftover marks are a conflict', async (t) => {
  const world = repository(t, { ...suite(JUDGE), 'sum.js': 'bad' });
  git(world, 'branch', '-m', 'develop');
  world.write({ 'README.md': 'words' });
  equal((await world.cli(['workflow', 'pre-commit'])).code, 1);

  commit(world);
  withRemote(world);
  git(world, 'commit', '-q', '--amend', '-m', 'reworded');
  const amended = await checked(world, ['git']);
  deepEqual(
    [amended.needsPull, amended.findings],
    [false, ['origin/develop has 1 commit that this branch has rewritten']],
  );
  world.write({ 'README.md': '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n' });
  deepEqual((await checked(world, ['git'])).conflicts, ['README.md']);
});
