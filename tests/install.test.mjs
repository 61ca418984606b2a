// `rehearse install-mcp`, in a home folder of its own.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { World, binary, sh } from './support/world.mjs';

const CURSOR = '../.cursor/mcp.json';
const CODEX = '../.codex/config.toml';
const FILES = {
  '../.claude.json': '{\n  "numStartups": 12345678901234567890\n}\n',
  '../.config/Claude/claude_desktop_config.json': '',
  [CURSOR]: '\uFEFF{\r\n\t// Mine\r\n\t"mcpServers": {\r\n\t\t"other": { "command": "x" }, /* kept */\r\n\t},\r\n}\r\n',
  '../.config/Code/User/mcp.json': '{ "servers": {}, "inputs": [] }',
  [CODEX]: '# Mine\r\nmodel = "m"\r\n\r\n[mcp_servers.other] # kept\r\ncommand = "x"\r\n',
  '../.gemini/settings.json': '{ "mcpServers": { "rehearse": { "command": "old", "env": { "A": "b" } } } }',
};
const backups = (world) => fs.readdirSync(world.base, { recursive: true }).filter((name) => name.includes('.backup-'));

test('each client gets an entry that starts, and loses nothing', async (t) => {
  const world = new World(t, { ...FILES, 'qa/mine.yaml': [sh('true')] });
  const dry = await world.cli(['install-mcp', '--dry-run']);
  equal(dry.out.split('would run').length, 7);
  deepEqual(
    Object.keys(FILES).map((name) => world.read(name)),
    Object.values(FILES),
  );

  equal((await world.cli(['install-mcp', '--tools', 'tests,review'])).code, 0);
  const [command, tools] = [fs.realpathSync(binary), ['--tools', 'tests,review']];
  const read = (name) => JSON.parse(world.read(name));
  deepEqual(read('../.claude.json').mcpServers.rehearse, { type: 'stdio', command, args: tools });
  deepEqual(read('../.config/Code/User/mcp.json').servers.rehearse.args, ['--project', '${workspaceFolder}', ...tools]);
  deepEqual(read('../.gemini/settings.json').mcpServers.rehearse, { command, env: { A: 'b' }, args: tools });
  match(world.read('../.claude.json'), /12345678901234567890/);
  match(world.read(CURSOR), /^\uFEFF\{\r\n\t\/\/ Mine[^]*\/\* kept \*\/[^]*"rehearse"/);
  equal(
    world.read(CODEX),
    `${FILES[CODEX]}\r\n[mcp_servers.rehearse]\r\ncommand = "${command}"\r\nargs = ["--tools", "tests,review"]\r\n`,
  );
  deepEqual(
    backups(world)
      .map((name) => world.read(`../${name}`))
      .sort(),
    Object.values(FILES).sort(),
  );

  // Claude Desktop starts it in no folder in particular.
  const agent = await new World(t).stdio(read('../.config/Claude/claude_desktop_config.json').mcpServers.rehearse.args);
  match(await agent.ok('list_tests'), /mine/);

  equal((await world.cli(['install-mcp'])).out.split('already up to date').length, 7);
  equal((await world.cli(['install-mcp', '--uninstall'])).code, 0);
  deepEqual([world.read(CURSOR), world.read(CODEX)], [FILES[CURSOR], FILES[CODEX]]);
  Object.keys(FILES).forEach((name) => doesNotMatch(world.read(name), /rehearse/));
});

test('a file that cannot be parsed is refused and left as it is', async (t) => {
  for (const [name, text, expected] of [
    [CURSOR, '{\n "mcpServers": { "a": "sk-secret" "b": 1 }', /line 2/],
    [CURSOR, '[]', /the file is not a set/],
    [CURSOR, '{ "mcpServers": 1 }', /mcpServers is not a set/],
    [CURSOR, '{ "mcpServers": {}, "mcpServers": {} }', /twice/],
    [CURSOR, '{ "mcpServers": { "rehearse": { "url": "http://localhost:3000/mcp" } } }', /at a URL/],
    [CURSOR, '['.repeat(100_000), /left as it is/],
    [CODEX, 'a = 1\nkey = "sk-secret', /line 2/],
  ]) {
    const world = new World(t, { [name]: text });
    const { code, err } = await world.cli(['install-mcp']);
    deepEqual([code, world.read(name), backups(world)], [2, text, []]);
    match(err, expected);
    doesNotMatch(err, /sk-secret/);
  }
});

test('a link stays a link, and a client that is named gets a new file', async (t) => {
  const world = new World(t, { '../dotfiles/mcp.json': '{}' });
  match((await world.cli(['install-mcp'])).err, /no MCP client was found/);
  await world.cli(['install-mcp', 'codex', 'cursor']);
  match(world.read(CODEX), /^\[mcp_servers\.rehearse\]/);
  world.write({
    [CODEX]:
      '# Header\n\n[mcp_servers.rehearse]\ncommand = "old" # pinned\nargs = ["--headed", "--tools", "all"]\n\n[other]\n',
  });
  await world.cli(['install-mcp', 'codex', '--tools', 'tests']);
  match(world.read(CODEX), /rehearse" # pinned\nargs = \["--headed", "--tools", "tests"\]/);
  await world.cli(['install-mcp', 'codex', '--uninstall']);
  match(world.read(CODEX), /^# Header\n+\[other\]\n$/);
  fs.rmSync(world.path(CURSOR));
  fs.symlinkSync(world.path('../dotfiles/mcp.json'), world.path(CURSOR));
  await world.cli(['install-mcp', 'cursor']);
  ok(fs.lstatSync(world.path(CURSOR)).isSymbolicLink());
  match(world.read('../dotfiles/mcp.json'), /rehearse/);
});
