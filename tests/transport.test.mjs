// MCP over HTTP, and who may call the server.
import { deepEqual, doesNotMatch, equal, match, ok, rejects } from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { ResourceUpdatedNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { site } from './support/site.mjs';
import { TOKEN, World, processes, root, sh, until } from './support/world.mjs';

const statusOf = (url, headers) =>
  new Promise((resolve) => {
    http.get(url, { headers }, (reply) => resolve(reply.resume().statusCode));
  });
const META = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {},
};

/** The request of a client from the era without sessions. */
const stateless = (name, input, meta) => ({
  method: 'POST',
  headers: {
    authorization: `Bearer ${TOKEN}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': 'tools/call',
    'mcp-name': name,
  },
  body: JSON.stringify({
    jsonrpc: '2.0',
    id: 1,
    method: 'tools/call',
    params: { name, arguments: input, _meta: { ...META, ...meta } },
  }),
});

test('the tool list is small and plain, and the manual lists it', async (t) => {
  const world = new World(t);
  ok(JSON.stringify((await (await world.stdio()).client.listTools()).tools).length < 16_000);
  const { tools } = await (await world.stdio(['--tools', 'all'])).client.listTools();
  doesNotMatch(JSON.stringify(tools), /"(\$ref|\$defs|\$schema|oneOf|anyOf|allOf)"|"type":\[/);
  equal((await world.cli(['tools'])).out, fs.readFileSync(`${root}/docs/tools.md`, 'utf8'));
});

test('arguments are coerced where there is no doubt, and mistakes are named', async (t) => {
  const agent = await new World(t).stdio();
  await agent.ok('start_browser', { headless: 'true', plugins: {} });
  match(await agent.fails('run_code', { code: '1', sesion: 'x' }), /no parameter `sesion`; try `session`/);
  match(await agent.fails('run_code', { code: 1 }), /`code`: invalid type/);
  ok(
    (await agent.json('list_actions')).actions.some(
      ({ signature }) => signature === 'I.fillField(field, value, context?)',
    ),
  );
  await rejects(agent.call('list_projects'), /--tools all/);
});

test('the token, Host and Origin are checked everywhere', async (t) => {
  const { url } = await new World(t).http([], { REHEARSE_TOKEN: TOKEN, REHEARSE_ALLOWED_HOSTS: 'qa.test' });
  const authorization = `Bearer ${TOKEN}`;
  equal(await statusOf(`${url}/health`), 200);
  for (const route of ['/mcp', '/api/projects', '/ws', '/openapi.json', `/api/projects?token=${TOKEN}`]) {
    equal(await statusOf(url + route), 401, route);
    equal(await statusOf(url + route, { authorization: 'Bearer wrong' }), 401);
    equal(await statusOf(url + route, { authorization, host: 'evil.test' }), 403);
    for (const origin of ['http://evil.test', 'http://127.0.0.1:1', 'null'])
      equal(await statusOf(url + route, { authorization, origin }), 403);
  }
  equal(await statusOf(`${url}/api/projects`, { authorization, host: 'qa.test:80' }), 200);
  equal(await statusOf(`${url}/api/projects`, { authorization, origin: url }), 200);
});

test('without a configured token one is generated, for the owner only', async (t) => {
  const world = new World(t);
  const { url, child } = await world.http([], {});
  const token = fs.readFileSync(`${world.data}/token`, 'utf8');
  equal(fs.statSync(`${world.data}/token`).mode & 0o77, 0);
  equal(await statusOf(`${url}/api/projects`, { authorization: `Bearer ${token}` }), 200);
  ok(!child.err.includes(token));
  const open = await world.cli(['--http', '--no-auth', '--host', '0.0.0.0', '--port', '0']);
  deepEqual([open.code, /refused/.test(open.err)], [2, true]);
});

test('sessions are named over HTTP, and outlive their connection', async (t) => {
  const server = await new World(t).http();
  const first = await server.mcp();
  const { id } = await first.open('data:text/html,Hello');
  match(await first.fails('snapshot'), /`session` is required/);
  await first.client.close();
  const messages = [];
  await (
    await server.mcp()
  ).ok(
    'run_code',
    { session: id, code: "I.see('Hello'); I.wait(0.1); I.seeInCurrentUrl('data')" },
    { onprogress: ({ message }) => messages.push(message) },
  );
  deepEqual(messages.slice(0, 2), ['assert body contains "Hello"', 'wait 0.1 s']);
  match(await (await fetch(`${server.url}/mcp`, stateless('snapshot', { session: id }))).text(), /text: Hello/);
});

test('hanging up on a stateless call cancels its run', async (t) => {
  const marker = `sleep 601.${process.pid}`;
  const server = await new World(t, { 'qa/a.yaml': [sh(marker)] }).http();
  const [abort, isRunning] = [new AbortController(), () => processes().some(({ command }) => command.includes(marker))];
  const call = fetch(`${server.url}/mcp`, { ...stateless('run_test', { test: 'a' }), signal: abort.signal }).then(
    (reply) => reply.text(),
  );
  await until(isRunning);
  abort.abort();
  await rejects(call);
  await until(() => !isRunning(), 10);
});

test('a web page on an allow-listed origin calls /mcp and receives progress', async (t) => {
  const [world, listed] = [new World(t, { 'qa/a.yaml': [sh('true'), sh('sleep 0.2')] }), await site(t, { '/': '' })];
  const server = await world.http([], { REHEARSE_TOKEN: TOKEN, REHEARSE_ALLOWED_ORIGINS: listed.url });
  const call = `I.executeScript((url, request) => fetch(url, request).then((reply) => reply.text(), String), '${server.url}/mcp', ${JSON.stringify(stateless('run_test', { test: 'a' }, { progressToken: 7 }))})`;
  const browser = await world.stdio();
  match(
    await (await browser.open(listed.url)).value(call),
    /notifications\/progress.*exec true[^]*exec sleep[^]*completed/,
  );
  match(await (await browser.open(listed.other)).value(call), /Failed to fetch/);
});

test('a run is a resource that a client can subscribe to', async (t) => {
  const world = new World(t, { 'qa/a.yaml': [sh('until [ -e go ]; do sleep 0.02; done')] });
  const agent = await world.stdio(['--tools', 'all']);
  const { execution_id: id } = await agent.json('run_project', { project_id: 'default' });
  const uri = `rehearse://executions/${id}`;
  const statuses = [];
  agent.client.setNotificationHandler(ResourceUpdatedNotificationSchema, async ({ params }) => {
    statuses.push(JSON.parse((await agent.client.readResource(params)).contents[0].text).status);
  });
  await agent.client.subscribeResource({ uri });
  world.write({ go: '' });
  await until(() => statuses.includes('completed'));
  ok((await agent.client.listResources()).resources.some((resource) => resource.uri === uri));
});

test('a stateless client listens to a run', async (t) => {
  const world = new World(t);
  const server = await world.http();
  const uri = `rehearse://executions/${await server.start([sh('until [ -e go ]; do sleep 0.02; done')])}`;
  const {
    headers: { 'mcp-name': name, ...headers },
  } = stateless('unused');
  const body = JSON.stringify({
    jsonrpc: '2.0',
    id: name,
    method: 'subscriptions/listen',
    params: { notifications: { resourceSubscriptions: [uri] }, _meta: META },
  });
  const reply = await fetch(`${server.url}/mcp`, {
    method: 'POST',
    headers: { ...headers, 'mcp-method': 'subscriptions/listen' },
    body,
  });
  let heard = '';
  for await (const text of reply.body.pipeThrough(new TextDecoderStream())) {
    heard += text;
    if (heard.includes('resources/updated')) break;
    world.write({ go: '' });
  }
  match(heard, new RegExp(`resources/updated.*${uri}`));
});

test('the generic scenarios of the MCP conformance suite pass', async (t) => {
  const world = new World(t);
  const { url } = await world.http(['--no-auth'], {});
  for (const scenario of [
    'server-initialize',
    'ping',
    'tools-list',
    'server-sse-multiple-streams',
    'dns-rebinding-protection',
    'resources-list',
    'prompts-list',
    'logging-set-level',
  ]) {
    const args = [`${root}/node_modules/.bin/conformance`, 'server', '--url', `${url}/mcp`, '--scenario', scenario];
    match(
      (await promisify(execFile)(process.execPath, args, { cwd: world.tmp })).stdout,
      /Passed: [1-9]\d*\/\d+, 0 failed/,
      scenario,
    );
  }
});
