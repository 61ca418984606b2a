// The hosted side on loopback: the real localtunnel server, and a stand-in for the service that drives pages with a real Playwright client.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { chromium } from 'playwright-core';
import { World, processes, root, until } from './world.mjs';

export const KEY = 'key-of-the-user-0001';
export const STORED_PASSWORD = 'stored-on-the-service';

async function freePort() {
  const server = http.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function relay(t) {
  const port = await freePort();
  const self = {
    port,
    url: `http://127.0.0.1:${port}`,
    async start() {
      self.child = spawn(process.execPath, [path.join(root, 'tests/support/relay.cjs'), port], { stdio: 'inherit' });
      await until(() =>
        self.tunnels().then(
          () => true,
          () => false,
        ),
      );
    },
    stop: () => self.child.kill('SIGKILL') && once(self.child, 'exit'),
    tunnels: async () => (await (await fetch(`${self.url}/api/status`)).json()).tunnels,
    /** The status of a plain request to a tunnel, whose name does not resolve. */
    status: async (wsUrl, route, headers) =>
      (
        await once(
          http.get(self.url + route, { headers: { host: new URL(wsUrl).host, ...headers }, agent: false }),
          'response',
        )
      )[0].resume().statusCode,
    /** Opens a page through a tunnel, and returns its heading. */
    async read(wsUrl, pageUrl) {
      const { host, pathname } = new URL(wsUrl);
      const browser = await chromium.connect(`ws://127.0.0.1:${port}${pathname}`, { headers: { host }, timeout: 5000 });
      try {
        const page = await browser.newPage();
        await page.goto(pageUrl);
        return await page.textContent('h1');
      } finally {
        await browser.close();
      }
    },
  };
  t.after(() => self.child.kill('SIGKILL'));
  await self.start();
  return self;
}

async function backend(t, tunnels) {
  const self = {
    calls: [],
    sessions: {},
    runs: [],
    overrides: {},
    config: {
      id: 'cfg-1',
      name: 'Shop',
      base_url: 'http://shop.test',
      login_password: STORED_PASSWORD,
      vp_type: 'mobile',
    },
  };
  const routes = {
    'GET /vibe-qa/check': ({ key }) => ({ data: { api_key: { id: 'k', key }, app_config: self.config } }),
    'POST /vibe-qa/register': () => ({ message: 'Welcome', apiKey: 'key-of-a-new-account' }),
    'POST /vibe-qa/app-configs': ({ body }) => ({ message: 'Saved', ...Object.assign(self.config, body) }),
    'POST /vibe-qa/ws-url': () => ({ message: 'ok' }),
    'POST /vibe-qa/sessions': ({ body }) => {
      const id = `agent/${Object.keys(self.sessions).length + 1}`;
      const data = {
        agent_id: id,
        status: body.autopilot ? 'pending' : 'idle',
        liveview_url: null,
        last_done: null,
        ws_url: body.ws_url,
        history: [{ task: body.task, status: 'in_progress', intents: null }],
      };
      self.sessions[id] = { id, status: 'active', created_at: '2026-01-01', data };
      const finish = (status, message) => Object.assign(data, { status: 'closed', last_done: { status, message } });
      if (body.autopilot)
        tunnels.read(body.ws_url, body.url).then(
          (heading) => finish('success', `Read ${heading}`),
          (error) => finish('failure', error.message),
        );
      return { data: { agent_id: id, app_config_id: 'cfg-1' } };
    },
    'GET /vibe-qa/sessions': ({ id }) => (id ? self.sessions[id] : Object.values(self.sessions)),
    'POST /vibe-qa/new-event': ({ body }) =>
      Object.assign(self.sessions[body.group_key].data, body.event_data.type === 'close' && { status: 'closed' }),
    'GET /vibe-qa/tests': ({ id }) =>
      id
        ? { id, extra: 'kept' }
        : {
            items: [
              { id: 't1', task: 'x'.repeat(70) },
              { id: 't2', description: null },
            ],
          },
    'POST /vibe-qa/run-tests': ({ body }) => {
      self.runs = body.test_ids.map((test_id) => ({
        id: `run-${test_id}`,
        test_id,
        test_suite_run_id: 'batch-1',
        run_status: 'running',
        pfs_score: 0.1,
      }));
      return { test_run_id: 'batch-1', sessions: [] };
    },
    'GET /vibe-qa/tests-runs': () => self.runs,
  };
  const server = http.createServer(async (request, reply) => {
    let text = '';
    for await (const chunk of request) text += chunk;
    const url = new URL(request.url, 'http://backend');
    const [, area, name, id] = url.pathname.split('/');
    const call = {
      line: `${request.method} /${area}/${name}`,
      id: id && decodeURIComponent(id),
      query: Object.fromEntries(url.searchParams),
      body: text && JSON.parse(text),
      key: request.headers.authorization?.slice('Bearer '.length),
      headers: request.headers,
      at: Date.now(),
    };
    self.calls.push(call);
    const send = (status, json) =>
      reply.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(json));
    if (await self.overrides[call.line]?.(send, call)) return;
    if (name !== 'register' && !call.key?.startsWith('key-of-')) send(401, { detail: `Invalid key ${call.key}` });
    else [routes[call.line]?.(call)].forEach((json) => send(json ? 200 : 404, json ?? { detail: 'Not found' }));
  });
  const port = await freePort();
  Object.assign(self, {
    url: `http://127.0.0.1:${port}`,
    start: () => once(server.listen(port, '127.0.0.1'), 'listening'),
    stop: () => server.close().closeAllConnections(),
    to: (line) => self.calls.filter((call) => call.line === line),
  });
  await self.start();
  t.after(self.stop);
  return self;
}

/** Both hosts are always named, so that no test can reach a default one. */
export async function hosted(t, { installed = true } = {}) {
  const world = new World(t);
  const tunnels = await relay(t);
  const service = await backend(t, tunnels);
  Object.assign(world.env, { QA_USE_API_URL: service.url, TUNNEL_HOST: tunnels.url, QA_USE_API_KEY: KEY });
  if (installed) {
    fs.mkdirSync(path.join(world.data, 'playwright/1.58.0'), { recursive: true });
    fs.symlinkSync(path.join(root, 'node_modules'), path.join(world.data, 'playwright/1.58.0/node_modules'));
  }
  /** The Playwright servers and the browsers' main processes. */
  const started = (kind) =>
    processes().filter(
      ({ command }) =>
        command.includes(`${world.tmp}/rehearse-playwright-`) &&
        !command.includes('--type=') &&
        command.includes('launch-server') === (kind === 'server'),
    );
  return { world, tunnels, service, servers: () => started('server'), browsers: () => started('browser') };
}
