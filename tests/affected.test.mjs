// Which tests a change selects.
import { deepEqual, equal, match, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { buildSync, transformSync } from 'esbuild';
import { affected, commit, git, repository } from './support/projects.mjs';
import { site } from './support/site.mjs';
import { World, go, see } from './support/world.mjs';

const spec = (code) => `${code}\ntest('it', () => {});`;
const SCRIPTS = {
  'package.json': {
    workspaces: ['packages/*'],
    devDependencies: { jest: '29', lodash: '4' },
    jest: { setupFiles: ['<rootDir>/boot.js'] },
  },
  'tsconfig.json': '{ // a comment\n "compilerOptions": { "baseUrl": ".", "paths": { "@app/*": ["src/*"] } } }',
  'boot.js': "require('./src/polyfill')",
  'src/polyfill.js': '',
  'src/price.ts': 'export const price = 1',
  'src/index.ts': "export * from './price.js'",
  'src/types.ts': 'export type T = 1',
  'src/lazy.js': '',
  'src/plugins/one.js': '',
  'src/rates.json': '{}',
  'src/base.css': '',
  'src/app.css': "@import 'base.css';",
  'src/View.vue': "<script setup>import './lazy'</script>",
  'src/unused.js': '',
  'src/aliased.js': '',
  'packages/ui/package.json': { name: '@shop/ui', main: 'dist/index.js' },
  'packages/ui/src/button.js': '',
  'alias.test.ts': spec(
    "import { price } from '@app/price'; import type { T } from './src/types'; import 'lodash'; import 'node:fs'",
  ),
  'barrel.test.js': spec("const { price } = require('./src')"),
  'lazy.test.js': spec("import('./src/lazy.js'); import '~/aliased'"),
  'view.test.jsx': spec(
    "import View from './src/View.vue'; import './src/app.css'; import rates from './src/rates.json'; <View/>",
  ),
  'test/plugins.js': spec('require(`../src/plugins/${name}`)'),
  'ui.test.js': spec("import '@shop/ui'"),
  '__snapshots__/ui.test.js.snap': '',
  'data.csv': '',
  'README.md': '',
};

test('scripts select the tests that import them, in whatever way', async (t) => {
  const world = repository(t, SCRIPTS);
  for (const [file, expected] of Object.entries({
    'src/price.ts': ['alias.test.ts', 'barrel.test.js'],
    'src/lazy.js': ['lazy.test.js', 'view.test.jsx'],
    'src/aliased.js': ['lazy.test.js'],
    'src/plugins/one.js': ['test/plugins.js'],
    'src/rates.json': ['view.test.jsx'],
    'src/base.css': ['view.test.jsx'],
    'packages/ui/src/button.js': ['ui.test.js'],
    '__snapshots__/ui.test.js.snap': ['ui.test.js'],
    'barrel.test.js': ['barrel.test.js'],
    'src/types.ts': [],
    'src/unused.js': [],
    'README.md': [],
  }))
    deepEqual(await affected(world, file), expected, file);
  match(
    (await world.cli(['affected', 'src/price.ts'])).out,
    /barrel\.test\.js: through src\/index\.ts it uses src\/price\.ts, which changed/,
  );
});

test('doubt widens the choice', async (t) => {
  const world = repository(t, {
    ...SCRIPTS,
    'src/broken.js': 'let (',
    'src/deep.js': '['.repeat(1e6),
    '__mocks__/fs.js': '',
    'package-lock.json': '{}',
  });
  for (const file of [
    'package.json',
    'package-lock.json',
    'tsconfig.json',
    'src/polyfill.js',
    'data.csv',
    'qa/page.html',
    'src/gone.js',
    'src/broken.js',
    'src/deep.js',
    '__mocks__/fs.js',
  ]) {
    match((await affected(world, file)).join(), new RegExp(`^all: ${file} `));
  }
  world.write({
    'any.test.js': spec('require(name)'),
    'cli.test.js': spec("require('node:child_process')"),
    'rehearse.toml': "[watch]\ncritical = ['src/lazy.*']",
  });
  deepEqual(await affected(world, 'src/unused.js'), ['any.test.js', 'cli.test.js']);
  deepEqual(await affected(world, 'src/lazy.js'), ['all: src/lazy.js is on a critical path']);
});

test('what reaches a test without a plain import still selects it', async (t) => {
  const world = repository(t, {
    'package.json': { scripts: { test: 'jest --config config/odd.js' } },
    'config/odd.js': "module.exports = { setupFiles: ['<rootDir>/t/setup.js'] }",
    't/setup.js': '',
    'services/index.js': '',
    'types/api.js': '',
    'locales/en.json': '{}',
    'tests/fixtures/access.log': '',
    'alias.test.js': spec("require('@api')"),
    'en.test.js': spec("require('./locales/en.json'); require('./services')"),
    'keys.test.js': spec("fs.readdirSync('locales')"),
    'packages/a/package.json': { scripts: { test: 'jest' } },
  });
  for (const file of ['t/setup.js', 'config/odd.js', 'tests/fixtures/access.log'])
    match((await affected(world, file))[0], /^all: /);
  for (const file of ['services/index.js', 'locales/en.json'])
    deepEqual(await affected(world, '--suite', 'jest', file), ['alias.test.js', 'en.test.js', 'keys.test.js']);
  match((await world.cli(['affected', 'package.json'])).out, /jest:packages\/a: everything/);

  const python = repository(t, {
    'conftest.py': 'pytest_plugins = ["helpers"]',
    'helpers.py': '',
    'test_a.py': 'import helpers',
    'test_b.py': '',
  });
  deepEqual(await affected(python, 'helpers.py'), ['test_a.py', 'test_b.py']);
  python.write({ 'pytest.ini': '[pytest]\naddopts = --doctest-modules' });
  deepEqual(await affected(python, 'helpers.py'), ['all: helpers.py could affect a doctest']);
});

test('Python is selected by module, and Rust by crate', async (t) => {
  const python = repository(t, {
    'pytest.ini': '',
    'src/shop/__init__.py': '',
    'src/shop/cart.py': 'from . import tax\n',
    'src/shop/tax.py': '',
    'src/shop/mail.py': '',
    'src/shop/migration.py': '',
    'tests/test_cart.py': 'def test():\n    from shop.cart import total as t\n',
    'tests/slow/conftest.py': '',
    'tests/slow/test_mail.py': 'patch("shop.mail.send")\n',
  });
  deepEqual(await affected(python, 'src/shop/tax.py'), ['tests/test_cart.py']);
  for (const file of ['src/shop/mail.py', 'tests/slow/conftest.py'])
    deepEqual(await affected(python, file), ['tests/slow/test_mail.py']);
  equal((await affected(python, 'src/shop/__init__.py')).length, 2);
  match((await affected(python, 'src/shop/migration.py')).join(), /^all: /);

  const crate = (name, more = '') => ({
    [`${name}/Cargo.toml`]: `[package]\nname = "${name}"\n${more}`,
    [`${name}/src/lib.rs`]: '',
  });
  const rust = repository(t, {
    'Cargo.toml': '[workspace.dependencies]\nb = { package = "base", path = "base" }',
    ...crate('base'),
    ...crate('api', '[dependencies]\nb.workspace = true'),
    ...crate('cli', '[target.x.dev-dependencies]\napi = "1"'),
    ...crate('other'),
  });
  deepEqual(await affected(rust, 'base/src/lib.rs'), ['api', 'base', 'cli']);
  match((await affected(rust, 'Cargo.lock')).join(), /^all: /);
});

test('git gives the changes since the fork, committed or not', async (t) => {
  const world = repository(t, SCRIPTS);
  match((await world.cli(['run', '--changed'])).text, /nothing has changed since HEAD/);
  git(world, 'checkout', '-qb', 'topic');
  world.write({ 'src/rates.json': '[]' });
  commit(world);
  git(world, 'checkout', '-q', 'main');
  world.write({ 'src/price.ts': '' });
  commit(world);
  git(world, 'checkout', '-q', 'topic');
  world.write({ 'né w.test.js': spec('') });
  deepEqual(await affected(world, '--since', 'main'), ['né w.test.js', 'view.test.jsx']);
  world.write({ 'build/tool.js': '' });
  equal((await affected(world)).length, 1);
  git(world, 'add', 'build');
  match((await affected(world)).join(), /^all: build/, 'a tracked file counts wherever it is');
  match((await world.cli(['affected', '--since=--output=x'])).text, /is not a commit here/);
  match((await world.cli(['affected', '../secret'])).text, /outside/);
  match((await world.cli(['affected', '--suite', 'jets'])).text, /no suite `jets`.*jest/);
});

test('a browser test is selected by the functions that it ran', async (t) => {
  const feature = (name) =>
    `export const ${name}Label = '${name}';\nexport function ${name}() {\n  document.querySelector('p').textContent = '${name} done';\n}\n`;
  const world = repository(t, {
    '.gitignore': 'dist',
    'src/cart.js': feature('cart'),
    'src/search.js': feature('search'),
    'src/leave.js': "export function leave() {\n  location.href = '/next';\n}\n",
    'src/main.js': ['cart', 'search', 'leave']
      .map((name) => `import { ${name} } from './${name}.js';\ndocument.querySelector('#${name}').onclick = ${name};\n`)
      .join(''),
    'public/next.css': 'p { color: red }',
    'public/plain.js': 'function unused() { return 1 }\nconsole.log(1)',
    'server.js': '',
    'about.md': '',
    'README.md': '',
    'qa/cart.yaml': [go('/'), { action: 'click', selector: '#cart' }, see('cart done')],
    'qa/search.yaml': [go('/'), { action: 'click', selector: '#search' }, see('search done')],
    'qa/leave.yaml': [go('/'), { action: 'click', selector: '#leave' }, see('Next')],
  });
  const build = () =>
    buildSync({
      entryPoints: [world.path('src/main.js')],
      bundle: true,
      minify: true,
      sourcemap: true,
      outfile: world.path('dist/app.js'),
    });
  const file = (name) => (_, reply) =>
    reply.writeHead(200, name.endsWith('css') ? { 'content-type': 'text/css' } : {}).end(world.read(name));
  const web = await site(t, {
    '/': '<button id=cart>c</button><button id=search>s</button><button id=leave>l</button><p></p><script src=/app.js></script>',
    '/next': '<link rel=stylesheet href=/next.css><script src=/plain.js></script><p>Next',
    '/app.js': file('dist/app.js'),
    '/app.js.map': file('dist/app.js.map'),
    '/next.css': file('public/next.css'),
    '/plain.js': file('public/plain.js'),
  });
  world.write({ 'rehearse.toml': `base_url = '${web.url}'\n[run]\nstep_timeout = 1` });
  commit(world);
  build();
  match((await affected(world, 'src/cart.js')).join(), /^all: no record/);
  const all = await world.cli(['run', '--all']);
  equal(all.code, 0, all.text);

  const after = async (name, from, to) => {
    world.write({ [name]: world.read(name).replace(from, to) });
    const chosen = await affected(world);
    git(world, 'checkout', '.');
    return chosen.map((it) => it.replace(/qa\/|\.yaml/g, ''));
  };
  deepEqual(await after('src/cart.js', 'done', 'added'), ['cart']);
  deepEqual(await after('src/leave.js', 'next', 'last'), ['leave']);
  deepEqual(
    await after('src/cart.js', "'cart';", "'bag';"),
    ['cart', 'leave', 'search'],
    'every page loads the constant',
  );
  deepEqual(await after('public/next.css', 'red', 'blue'), ['leave']);
  deepEqual(await after('public/plain.js', 'return 1', 'return 2'), []);
  deepEqual(await after('public/plain.js', 'log(1)', 'log(2)'), ['leave']);
  deepEqual(await after('qa/search.yaml', 'done', 'do'), ['search']);
  deepEqual(await after('README.md', '', '1'), []);
  match((await after('about.md', '', '1')).join(), /^all: /);
  deepEqual(await after('server.js', '', '1'), ['all: no record says which tests use server.js']);

  world.write({ 'src/cart.js': world.read('src/cart.js').replace('done', 'broke') });
  build();
  const broken = await world.cli(['run', '--changed', '--junit', world.path('../out.xml')]);
  equal(broken.code, 1);
  match(broken.out, /rehearse FAILED.*: 1 failed\n {2}qa\/cart\.yaml:\d+/);
  match(world.read('../out.xml'), /tests="1" [^>]*failures="1"/);
  git(world, 'checkout', '.');
  ok((await after('src/search.js', 'done', 'found')).includes('cart'), 'a test that failed has no record');
});

test("a development server's copy of a source counts as that source", async (t) => {
  const world = repository(t, {
    'lab.ts': 'export function lab(): void {\n  document.title = "ran";\n}\n',
    'qa/idle.yaml': [go('/'), see('Home')],
    'qa/lab.yaml': [go('/?call'), see('Home')],
  });
  const { code } = transformSync(world.read('lab.ts'), { loader: 'ts', sourcefile: 'lab.ts', sourcemap: 'inline' });
  const web = await site(t, {
    '/': "Home<script type=module>import { lab } from '/lab.ts'; if (location.search) lab()</script>",
    '/lab.ts': (_, reply) => reply.writeHead(200, { 'content-type': 'text/javascript' }).end(code),
  });
  equal((await world.cli(['run', '--all', '--base-url', web.url])).code, 0);
  world.write({ 'lab.ts': world.read('lab.ts').replace('ran', 'was run') });
  deepEqual(await affected(world), ['qa/lab.yaml']);
});

test('init writes what it finds, once', async (t) => {
  const world = new World(t, {
    'web/package.json': { scripts: { test: 'eslint . && TZ=UTC vitest run' } },
    'api/pyproject.toml': '[tool.pytest]',
    'a.postman_collection.json': '{}',
  });
  match((await world.cli(['init'])).out, /Found vitest:web, pytest:api, postman/);
  match(world.read('rehearse.toml'), /folder = "web"\ncommand = "TZ=UTC vitest run"/);
  equal((await affected(world, 'web/package.json')).length, 3);
  fs.appendFileSync(world.path('rehearse.toml'), '# mine');
  equal((await world.cli(['init'])).code, 2);
  match(world.read('rehearse.toml'), /# mine/);
});
