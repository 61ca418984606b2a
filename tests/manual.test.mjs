// The manual's examples and links, read from its pages and tried on the binary.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import YAML from 'yaml';
import { site } from './support/site.mjs';
import { go, root, World } from './support/world.mjs';

const FENCE = /^( *)```(\w*)\n([^]*?)^\1```$/gm;
const ENV = { APP_PASSWORD: 'correct-horse-battery' };
const example = path.join(root, 'docs/example');
const read = (name) => fs.readFileSync(path.resolve(root, name), 'utf8');
const prose = (name) => read(name).replace(FENCE, '');
const markdownIn = (folder) =>
  fs
    .readdirSync(path.join(root, folder), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `${folder}/${name}`);
const pages = ['README.md', ...markdownIn('docs'), ...markdownIn('config')];
const blocks = pages.flatMap((page) =>
  [...read(page).matchAll(FENCE)].map(({ 2: language, 3: text, index, input }) => ({
    language,
    text,
    place: `${page}:${input.slice(0, index).split('\n').length}`,
  })),
);

const blocksOf = (...languages) => blocks.filter(({ language }) => languages.includes(language));
const isPipeline = ({ text }) => /^ *(jobs|script|runs-on|- uses|- run):/m.test(text);
const succeeds = ({ code, text }) => assert.equal(code, 0, text);

/** Declares a test for each example. Finding none means that this file has stopped reading the pages. */
function each(examples, claim, body) {
  assert.ok(examples.length > 0, `no example for "${claim}"`);
  for (const it of examples) test(`${it.place} ${claim}`, (t) => body(it, t));
}

/** The app that the manual's sign-in examples describe. */
function signInApp(t) {
  const form = `<title>Sign in</title><button onclick="this.remove()">Accept</button><form method="post" action="/home">
    <label>Email <input name="email"></label><label>Password <input name="password" type="password"></label><button>Continue</button></form>`;
  const home = (request, reply) => {
    const isKnown = request.body === `email=user%40example.com&password=${ENV.APP_PASSWORD}`;
    reply
      .writeHead(200, { 'content-type': 'text/html' })
      .end(`<title>Home</title><main>${isKnown ? 'Welcome' : 'Refused'}</main>`);
  };
  const teams = `<label>Name <input id=field></label><main><ul id=list></ul></main>
    <button onclick="list.insertAdjacentHTML('beforeend', '<li class=team>' + field.value)">Create</button>`;
  return site(t, { '/': form, '/login': form, '/home': home, '/teams': teams });
}

/** A copy of the example project, on a branch with one change, whose app is served on a free port. */
async function exampleProject(t) {
  const world = new World(t, { '.gitignore': '*.xml\n*.html\n/*.json\n' });
  const file = (name, type) => (request, reply) =>
    reply.writeHead(200, { 'content-type': type }).end(read(`${example}/app/${name}`));
  const app = await site(t, {
    '/': file('index.html', 'text/html'),
    '/app.js': file('app.js', 'text/javascript'),
    '/health.json': file('health.json', 'application/json'),
  });
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      cwd: world.dir,
      env: world.env,
      stdio: 'pipe',
    });
  fs.cpSync(`${example}/qa`, world.path('qa'), { recursive: true });
  fs.mkdirSync(path.join(world.base, '.cursor'));
  Object.assign(world.env, ENV, { REHEARSE_BASE_URL: app.url });
  git('init', '-b', 'main');
  git('add', '.');
  git('commit', '-m', 'Start');
  git('clone', '--bare', '.', '../origin');
  git('remote', 'add', 'origin', path.join(world.base, 'origin'));
  git('fetch', 'origin');
  git('checkout', '-b', 'change');
  world.write({ 'qa/health.yaml': `${world.read('qa/health.yaml')}# changed\n` });
  return world;
}

/** The arguments of each `rehearse` command in a block. `[--flag NAME]` counts as `--flag name`, and a CI variable as 1. */
function commandsIn({ text, place }) {
  const lines = text
    .replace(/\\\n|\n +(?=--)/g, ' ')
    .replace(/\$\{\{.*?\}\}|\$\{?CI_\w+\}?/g, '1')
    .replace(/(^|\s)#.*/g, '')
    .replace(/ [A-Z]+(?=])/g, (name) => name.toLowerCase());
  return [...lines.matchAll(/(?:^ *(?:[-$] )?(?:\w+: )?|&& )(?:\w+=\S+ )*rehearse(?: ([^\n&|>;]*)|$)/gm)].map(
    ([, rest = '']) => {
      const args = (rest.match(/'[^']*'|"[^"]*"|[^\s[\]]+/g) ?? []).map((word) => word.replace(/^(['"])(.*)\1$/, '$2'));
      return { args, place: `${place} rehearse ${args.join(' ')}` };
    },
  );
}

test('every block is in a language that is tried here, or is known to be only shown', () => {
  const known = ['yaml', 'toml', 'json', 'js', 'sh', 'console', 'text', 'html'];
  assert.deepEqual(
    blocks.filter(({ language }) => !known.includes(language)),
    [],
  );
  for (const { text, place } of blocksOf('json')) assert.doesNotThrow(() => JSON.parse(text), place);
  for (const { text, place } of blocksOf('yaml')) assert.doesNotThrow(() => YAML.parse(text), place);
});

const tests = blocksOf('yaml').filter((block) => !isPipeline(block));

each(tests, 'is a valid test', async ({ text }, t) => {
  const fragment = YAML.parse(text);
  const world = new World(t, {
    'qa/flows.yaml': read(`${example}/qa/flows.yaml`),
    'qa/test.yaml': Array.isArray(fragment) ? [go('/'), ...fragment] : text,
  });
  succeeds(await world.cli(['validate', 'qa/test.yaml'], ENV));
});

each(
  tests.filter(({ text }) => /^steps:[^]*\/login/m.test(text)),
  'signs in',
  async ({ text }, t) => {
    const app = await signInApp(t);
    succeeds(
      await new World(t).run(text.replace(/^base_url: .*/m, `base_url: ${app.url}`), {
        args: ['--base-url', app.url],
        env: ENV,
      }),
    );
    assert.ok(app.requests.some(({ body }) => body.includes(ENV.APP_PASSWORD)));
  },
);

each(blocksOf('js'), 'runs in run_code', async ({ text }, t) => {
  const app = await signInApp(t);
  const agent = await new World(t).stdio(['--base-url', app.url], ENV);
  assert.match(await (await agent.open('/')).ok(text), /^Done/);
});

const validateWith = (t, toml) => new World(t, { 'rehearse.toml': toml, 'qa/test.yaml': [go('/')] }).cli(['validate']);

each(blocksOf('toml'), 'is a valid rehearse.toml', async ({ text }, t) => succeeds(await validateWith(t, text)));

const commands = blocksOf('sh', 'console').flatMap(commandsIn);
const workflow = 'config/github-actions.yml';
const pipelineCommands = [...blocksOf('yaml').filter(isPipeline), { text: read(workflow), place: workflow }].flatMap(
  commandsIn,
);

// Arguments are checked in order, so a last --help stops the command only once the others have been accepted.
const parse = (t, args) => new World(t).cli([...args, '--help']);

each([...commands, ...pipelineCommands], 'is accepted', async ({ args }, t) => succeeds(await parse(t, args)));

test('the checks of commands and settings do refuse a mistake', async (t) => {
  for (const args of [
    ['run', '--nonsense'],
    ['run', '--workers', 'many'],
    ['check', 'nonsense'],
  ])
    assert.equal((await parse(t, args)).code, 2);
  assert.equal((await validateWith(t, '[run]\nnonsense = 1\n')).code, 2);
});

// The others serve until they are stopped, or need something that the example project lacks.
const ENDS_BY_ITSELF = [
  'run',
  'validate',
  'doctor',
  'init',
  'affected',
  'workflow',
  'commit-message',
  'install-mcp',
  'schema',
  'tools',
];
const NEEDS_MORE = /:\/\/|\$|^(--(start|wait-for|webdriver|attach|browser|headed)|dev-setup)\b/;

each(
  commands.filter(({ args }) => ENDS_BY_ITSELF.includes(args[0]) && !args.some((arg) => NEEDS_MORE.test(arg))),
  'succeeds in the example project',
  async ({ args }, t) => {
    const world = await exampleProject(t);
    succeeds(await world.cli(args));
  },
);

test('every relative link leads to a file, and to a heading in it', () => {
  const anchors = (page) =>
    [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
      page,
      file,
      anchor,
    })),
  );
  assert.ok(links.length > 0);
  assert.deepEqual(
    links.filter(({ page, file, anchor }) => {
      const target = file ? path.resolve(root, path.dirname(page), file) : path.resolve(root, page);
      return !fs.existsSync(target) || (anchor && !anchors(target).includes(anchor));
    }),
    [],
  );
});

test('every subcommand is mentioned', async (t) => {
  const { out } = await new World(t).cli(['--help']);
  const names = [...out.matchAll(/^ {2}([a-z][\w-]*) {2}/gm)].map(([, name]) => name).filter((name) => name !== 'help');
  const manual = pages.map(read).join('\n');
  assert.ok(names.includes('run'));
  assert.deepEqual(
    names.filter((name) => !manual.includes(`rehearse ${name}`)),
    [],
  );
});
