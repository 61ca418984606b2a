// Usage: node server.mjs --binary PATH
// What Rehearse itself adds, each against its own baseline in the same run: shell steps, live events and history.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import WebSocket from 'ws';

const binary = path.resolve(parseArgs({ options: { binary: { type: 'string' } } }).values.binary);
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'bench-'));
const quantile = (numbers, share) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length * share)];
const round = (ms) => Math.round(ms * 100) / 100;
const now = () => performance.timeOrigin + performance.now();

function project(name, test) {
  const cwd = path.join(scratch, name);
  fs.mkdirSync(`${cwd}/qa`, { recursive: true });
  fs.writeFileSync(`${cwd}/qa/test.yaml`, JSON.stringify(test));
  return { cwd, env: { ...process.env, REHEARSE_DATA_DIR: `${cwd}/data` } };
}

function timed(command, args, options) {
  const started = now();
  const { status } = spawnSync(command, args, { ...options, stdio: 'ignore' });
  if (status !== 0) throw new Error(`${command} exited with ${status}`);
  return now() - started;
}

async function serve(options) {
  const child = spawn(binary, ['--http', '--port', '0', '--no-auth'], options);
  const [url] = /http:\S+/.exec((await once(child.stderr, 'data'))[0]);
  const api = async (route, body) =>
    (await fetch(url + route, body && { method: 'POST', body: JSON.stringify(body) })).json();
  return { url, api, stop: () => child.kill() && once(child, 'exit') };
}

/** The whole process for 2,000 commands, against a shell loop that starts the same commands. */
function shell() {
  const count = 2000;
  const options = project('shell', { steps: Array(count).fill({ action: 'exec', command: 'true' }) });
  const loop = `i=0; while [ $i -lt ${count} ]; do /bin/sh -c true; i=$((i + 1)); done`;
  const rounds = Array.from({ length: 5 }, () => [timed('/bin/sh', ['-c', loop]), timed(binary, ['run'], options)]);
  const [bare, step] = [0, 1].map(
    (side) =>
      quantile(
        rounds.map((pair) => pair[side]),
        0.5,
      ) / count,
  );
  return { bare_ms: round(bare), step_ms: round(step), added_ms: round(step - bare) };
}

/** From an event's publication to its arrival at each of 200 sockets, while a test takes a step every 10 ms. */
async function subscribers() {
  const server = await serve(project('events', { steps: Array(300).fill({ action: 'exec', command: 'sleep 0.01' }) }));
  const arrivals = [];
  const sockets = Array.from({ length: 200 }, () => new WebSocket(`${server.url.replace('http', 'ws')}/ws`));
  await Promise.all(sockets.map((socket) => once(socket, 'message')));
  const ends = sockets.map(
    (socket) =>
      new Promise((resolve) => {
        socket.on(
          'message',
          (data) => arrivals.push([now(), data]) && data.includes('"completed"') && resolve(socket.close()),
        );
      }),
  );
  const [{ id }] = await server.api('/api/cases/project/default');
  await server.api('/api/execution/run', { project_id: 'default', case_id: id });
  await Promise.all(ends);
  await server.stop();
  const delays = arrivals.map(([at, data]) => at - Date.parse(JSON.parse(data).time));
  return { events: delays.length, median_ms: round(quantile(delays, 0.5)), p99_ms: round(quantile(delays, 0.99)) };
}

/** A page of 50 runs over REST, from histories that the binary itself has filled. */
async function history() {
  const servers = [];
  for (const runs of [1000, 100_000]) {
    const options = project(`history${runs}`, { data: Array(1000).fill({}), steps: [{ action: 'close' }] });
    for (let done = 0; done < runs; done += 1000) timed(binary, ['run'], options);
    servers.push({ ...(await serve(options)), times: [] });
  }
  for (let turn = 0; turn < 300; turn++) {
    for (const { api, times } of servers) {
      const started = now();
      if ((await api('/api/execution/project/default/history?limit=50')).executions.length !== 50)
        throw new Error('the page is short');
      times.push(now() - started);
    }
  }
  await Promise.all(servers.map(({ stop }) => stop()));
  const [small, large] = servers.map(({ times }) => quantile(times, 0.5));
  return { from_1000_ms: round(small), from_100000_ms: round(large), ratio: round(large / small) };
}

try {
  for (const measure of [shell, subscribers, history]) console.table({ [measure.name]: await measure() });
} finally {
  fs.rmSync(scratch, { recursive: true, force: true });
}
