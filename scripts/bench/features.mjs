// Usage: node features.mjs BINARY [TESTS]
// Each feature through each interface that has it, on a generated project and on one ten times its size.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import WebSocket from 'ws';

const [binary, small] = [path.resolve(process.argv[2]), Number(process.argv[3] ?? 200)];
const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'features-')));
/** @type {(steps: number) => string} */
const yaml = (steps) => `steps:\n${'  - {action: close}\n'.repeat(steps)}`;

/** `size` tests of 20 steps, one of `size` steps, and five times as many modules, committed but for one. @type {(size: number) => { cwd: string, env: NodeJS.ProcessEnv }} */
function project(size) {
  const cwd = `${scratch}/${size}`;
  /** @type {(name: string, text: string) => void} */
  const write = (name, text) => {
    fs.mkdirSync(path.dirname(`${cwd}/${name}`), { recursive: true });
    fs.writeFileSync(`${cwd}/${name}`, text);
  };
  for (let n = 0; n < size; n++) write(`qa/d${n % 20}/t${n}.yaml`, yaml(20));
  for (let n = 0; n < size * 5; n++)
    write(
      `src/m${n}${n % 5 ? '' : '.test'}.js`,
      `require('./m${n - (n % 5) + 1}');\n${'exports.f = (a) => (a && a.b ? a.c : 0);\n'.repeat(40)}`,
    );
  write('qa/long.yaml', yaml(size));
  write('rehearse.toml', "[[suites]]\nname = 'unit'\nrunner = 'jest'\ncommand = 'true'\n");
  execFileSync(
    'sh',
    [
      '-c',
      'git init -qb main && git add . && git -c user.name=a -c user.email=a@b.test commit -qm a && echo >> src/m1.js',
    ],
    { cwd },
  );
  return { cwd, env: { ...process.env, REHEARSE_DATA_DIR: `${cwd}.data` } };
}

/** @type {(size: number) => Promise<Record<string, number>>} The median of three, in milliseconds. */
async function measure(size) {
  const [options, times] = [project(size), {}];
  /** @type {(name: string, work: () => unknown) => Promise<void>} */
  const time = async (name, work) => {
    const all = [];
    for (let turn = 0; turn < 3; turn++) {
      const started = performance.now();
      await work();
      all.push(performance.now() - started);
    }
    times[name] = Math.round(all.sort((a, b) => a - b)[1]);
  };
  for (const line of [
    'validate',
    'run',
    `run --junit ${scratch}/r.xml --html ${scratch}/r.html`,
    'run qa/long.yaml',
    'affected',
    'complexity .',
    'check git --json',
    'commit-message',
  ]) {
    await time(`CLI ${line.replaceAll(` ${scratch}/`, ' ')}`, () =>
      once(spawn(binary, line.split(' '), { ...options, stdio: 'ignore' }), 'exit').then(([code]) => {
        if (code > Number(line.startsWith('check'))) throw new Error(`${line} exited with ${code}`);
      }),
    );
  }

  const server = spawn(binary, ['--http', '--port', '0', '--no-auth', '--tools', 'all'], options);
  const [url] = /http:\S+/.exec((await once(server.stderr, 'data'))[0]);
  /** @type {(route: string, body?: object) => Promise<any>} */
  const rest = async (route, body) => {
    const reply = await fetch(url + route, body && { method: 'POST', body: JSON.stringify(body) });
    if (!reply.ok) throw new Error(`${route}: ${await reply.text()}`);
    return reply.json();
  };
  const [{ execution_id, case_id }] = (await rest('/api/runs?search=long')).runs;
  const transports = {
    stdio: new StdioClientTransport({ command: binary, args: ['--tools', 'all'], ...options }),
    HTTP: new StreamableHTTPClientTransport(new URL(`${url}/mcp`)),
  };
  const tools = {
    list_tests: {},
    get_case: { case_id },
    validate_dsl: { dsl_yaml: yaml(size) },
    save_case: { name: 'long', case_id, dsl_yaml: yaml(size) },
    run_test: { test: 'qa/long.yaml' },
    get_execution_log: { execution_id },
    search_automated_tests: { query: 'long' },
    get_status: {},
    compare_complexity: { file: 'src/m1.js' },
    analyze_complexity: {},
    check_git_status: {},
    generate_commit_message: {},
  };
  for (const [kind, transport] of Object.entries(transports)) {
    const client = new Client({ name: 'bench', version: '1' });
    await client.connect(transport);
    for (const [name, input] of Object.entries(tools)) {
      await time(`${kind} ${name}`, async () => {
        const { isError, content } = await client.callTool({ name, arguments: input });
        if (isError) throw new Error(`${name}: ${content[0].text}`);
      });
    }
    await client.close();
  }
  for (const route of [
    'runs',
    'runs?status=failed',
    `runs/${execution_id}`,
    'metrics',
    'projects',
    'cases/project/default',
    'logs',
    'status',
  ]) {
    await time(`REST ${route.replace(execution_id, 'ID')}`, () => rest(`/api/${route}`));
  }
  await time('WebSocket: a run, to its last event', async () => {
    const socket = new WebSocket(`${url.replace('http', 'ws')}/ws?topics=executions`);
    await once(socket, 'message');
    rest('/api/execution/run', { project_id: 'default', case_id });
    await new Promise((resolve) => {
      socket.on('message', (data) => data.includes('"completed"') && resolve(socket.close()));
    });
  });
  server.kill();
  await once(server, 'exit');
  return times;
}

try {
  const [few, many] = [await measure(small), await measure(small * 10)];
  console.table(
    Object.fromEntries(
      Object.keys(few).map((name) => [name, { [`${small} tests, ms`]: few[name], 'tenfold, ms': many[name] }]),
    ),
  );
} finally {
  fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
