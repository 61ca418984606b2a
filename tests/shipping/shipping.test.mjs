// What is installed works away from the checkout. These build the last commit, without optimisation.
import { equal, match } from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import tls from 'node:tls';
import { promisify } from 'node:util';
import WebSocket from 'ws';
import { site } from '../support/site.mjs';
import { TOKEN, World, go, root, see, until } from '../support/world.mjs';

const run = async (program, args, options) =>
  (await promisify(execFile)(program, args, { cwd: root, ...options })).stdout.trim();

async function replays(t, binary) {
  const world = new World(t, { 'qa/a.yaml': [go((await site(t, { '/': 'Hello' })).url), see('Hello')] });
  match(await run(binary, ['run', '--html', 'report.html'], { cwd: world.dir, env: world.env }), /1 passed/);
}

test('cargo installs it from a git URL', async (t) => {
  const { base } = new World(t);
  // In the checkout's own folder, Cargo would take the checkout's binary for this one.
  const built = path.resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', 'installed');
  await run('cargo', [
    'install',
    '--quiet',
    '--locked',
    '--debug',
    '--git',
    `file://${root}`,
    '--root',
    base,
    '--target-dir',
    built,
  ]);
  await replays(t, `${base}/bin/rehearse`);
});

test('the release archive has a checksum, a binary that runs tests, and completions that complete', async (t) => {
  const [{ base }, archive] = [new World(t), await run('scripts/release', ['dev'])];
  t.after(() => [archive, `${archive}.sha256`].forEach((file) => fs.rmSync(file)));
  match(await run('sha256sum', ['-c', `${archive}.sha256`], { cwd: path.dirname(archive) }), /OK$/);
  await run('tar', ['-xzf', archive, '-C', base, '--strip-components=1']);
  await replays(t, `${base}/rehearse`);
  const complete =
    '. completions/rehearse.bash; COMP_WORDS=(rehearse run --sha); COMP_CWORD=2; _rehearse rehearse --sha run; echo "${COMPREPLY[@]}"';
  equal(await run('bash', ['-c', complete], { cwd: base }), '--shard');
});

test('the nginx sample passes on REST, MCP and WebSockets from its own origin', async (t) => {
  const world = new World(t);
  const [server, socketPath] = [
    await world.http([], { REHEARSE_TOKEN: TOKEN, REHEARSE_ALLOWED_HOSTS: 'qa.example.com' }),
    `${world.base}/nginx.sock`,
  ];
  await run(
    'openssl',
    'req -x509 -newkey rsa:2048 -nodes -subj /CN=qa.example.com -keyout rehearse.key -out rehearse.crt'.split(' '),
    { cwd: world.dir },
  );
  const sample = fs
    .readFileSync(`${root}/config/nginx.conf`, 'utf8')
    .replace('443', `unix:${socketPath}`)
    .replace('http://127.0.0.1:3000', server.url)
    .replaceAll(/\/etc\/ssl(\/private)?/g, world.dir);
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
    .map((name) => `${name}_temp_path ${world.tmp};`)
    .join('');
  world.write({
    'nginx.conf': `daemon off; master_process off; pid ${world.tmp}/pid; events {} http { access_log off; ${folders} ${sample} }`,
  });
  const nginx = spawn('nginx', ['-e', 'stderr', '-c', world.path('nginx.conf')], { stdio: 'inherit' });
  world.cleanups.push(() => nginx.kill());
  await until(() => fs.existsSync(socketPath));

  const headers = {
    host: 'qa.example.com',
    origin: 'https://qa.example.com',
    authorization: `Bearer ${TOKEN}`,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  };
  const options = { socketPath, headers, ca: world.read('rehearse.crt'), servername: 'qa.example.com' };
  const ask = async (method, route, body) =>
    text((await once(https.request({ ...options, method, path: route }).end(JSON.stringify(body)), 'response'))[0]);
  equal(await ask('GET', '/api/projects'), '[]');
  const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  match(await ask('POST', '/mcp', { jsonrpc: '2.0', id: 1, method: 'initialize', params }), /serverInfo/);
  const socket = new WebSocket('wss://qa.example.com/ws', {
    headers,
    createConnection: () => tls.connect({ ...options, path: socketPath }),
  });
  t.after(() => socket.terminate());
  match(String((await once(socket, 'message'))[0]), /"type"/);
});
