// Projects in git repositories, for the tests of watch mode.
import { execFileSync } from 'node:child_process';
import { World } from './world.mjs';

export function git(world, ...args) {
  return execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
    cwd: world.dir,
    encoding: 'utf8',
    stdio: 'pipe',
  });
}

export function commit(world) {
  git(world, 'add', '-A');
  git(world, 'commit', '-qm', 'change');
}

export function repository(t, files) {
  const world = new World(t, { '.gitignore': 'node_modules\n', ...files });
  git(world, 'init', '-qb', 'main');
  commit(world);
  return world;
}

/** The tests that changes to these files select, or `all: reason` for a whole suite. */
export async function affected(world, ...args) {
  const { code, out, text } = await world.cli(['affected', '--json', ...args]);
  if (code !== 0) throw new Error(text);
  return JSON.parse(out).suites.flatMap(({ whole, tests }) => (whole ? [`all: ${whole}`] : Object.keys(tests)));
}

/** Gives the repository a remote, and returns a way to push a commit to it as someone else. */
export function withRemote(world) {
  git(world, 'clone', '-q', '--bare', '.', '../remote.git');
  git(world, 'remote', 'add', 'origin', '../remote.git');
  git(world, 'fetch', '-q');
  git(world, 'clone', '-q', '../remote.git', '../other');
  const other = { dir: world.path('../other') };
  return (branch, files) => {
    git(other, 'fetch', '-q');
    git(other, 'checkout', '-q', branch);
    world.write(Object.fromEntries(Object.entries(files).map(([name, text]) => [`../other/${name}`, text])));
    commit(other);
    git(other, 'push', '-q');
  };
}

/** A check's reply, with the exit code. */
export async function checked(world, args, env) {
  const { code, out, text } = await world.cli(['check', ...args, '--json'], env);
  if (!out) throw new Error(text);
  return { ...JSON.parse(out), code };
}

const report = (inside) =>
  `echo '<testsuite><testcase name="sums" file="sum.js" line="3">${inside}</testcase></testsuite>' > "$REHEARSE_JUNIT"`;
export const [PASS, SKIP, FAIL] = [report(''), report('<skipped/>'), report('<failure message="1 is not 2"/>')];
/** Passes while sum.js is good, and counts its runs in ../runs. */
export const JUDGE = `echo run >> ../runs; if grep -q good sum.js; then ${PASS}; else ${FAIL}; fi`;
export const suite = (command, more = '') => ({
  'rehearse.toml': `[[suites]]\nname = 'unit'\nrunner = 'junit'\ncommand = '''${command} '''\n${more}`,
  'sum.js': 'good',
});
