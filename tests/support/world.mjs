// A project folder, a data folder and the real binary, for one test or one file of tests.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

export const root = path.resolve(import.meta.dirname, '../..');
export const binary =
  process.env.REHEARSE_BINARY ?? path.resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', 'debug/rehearse');
export const TOKEN = 'a-token-for-tests';

export class World {
  constructor(t, files = {}) {
    this.base = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'world-')));
    [this.dir, this.data, this.tmp] = ['project', 'data', 'tmp'].map((name) => path.join(this.base, name));
    [this.dir, this.tmp].forEach((dir) => fs.mkdirSync(dir));
    this.env = { PATH: process.env.PATH, HOME: this.base, TMPDIR: this.tmp, REHEARSE_DATA_DIR: this.data };
    for (const name of ['REHEARSE_BROWSER', 'REHEARSE_SANDBOX'])
      if (process.env[name]) this.env[name] = process.env[name];
    this.cleanups = [];
    this.groups = new Set();
    this.write(files);
    t?.after(() => this.close());
  }

  async close() {
    for (const cleanup of this.cleanups.reverse()) await cleanup();
    fs.rmSync(this.base, { recursive: true, force: true, maxRetries: 5 });
  }

  /** An array is written as a test with those steps, and any other object as JSON, which is YAML too. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      const isText = typeof content === 'string' || Buffer.isBuffer(content);
      fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
      fs.writeFileSync(
        this.path(name),
        isText ? content : JSON.stringify(Array.isArray(content) ? { steps: content } : content, null, 1),
      );
    }
  }

  path(name) {
    return path.resolve(this.dir, name);
  }
  read(name) {
    return fs.readFileSync(this.path(name), 'utf8');
  }
  has(name) {
    return fs.existsSync(this.path(name));
  }

  /** The bytes of every file that Rehearse may have written. */
  everythingWritten() {
    const files = [this.dir, this.data].flatMap((dir) => fs.readdirSync(dir, { recursive: true, withFileTypes: true }));
    return files
      .filter((file) => file.isFile() && file.name !== '.env')
      .map((file) => fs.readFileSync(path.join(file.parentPath, file.name), 'latin1'))
      .join('\n');
  }

  spawn(args, env = {}) {
    const child = spawn(binary, args, { cwd: this.dir, env: { ...this.env, ...env } });
    Object.assign(child, { out: '', err: '' });
    child.stdout.setEncoding('utf8').on('data', (text) => {
      child.out += text;
    });
    child.stderr.setEncoding('utf8').on('data', (text) => {
      child.err += text;
    });
    child.done = once(child, 'close').then(([code]) => ({
      code,
      out: child.out,
      err: child.err,
      text: child.out + child.err,
    }));
    this.cleanups.push(() => {
      child.kill();
      return child.done;
    });
    return child;
  }

  cli(args, env) {
    return this.spawn(args, env).done;
  }

  /** Runs one test, and returns its record with the exit code and what was printed. */
  async run(test, { args = [], env } = {}) {
    this.write({ 'qa/test.yaml': test });
    const { code, out, err } = await this.cli(['run', 'qa/test.yaml', ...args, '--json'], env);
    return { ...(out ? JSON.parse(out).tests[0] : {}), code, text: err };
  }

  async stdio(args = [], env = {}, capabilities = {}) {
    const transport = new StdioClientTransport({
      command: binary,
      args,
      cwd: this.dir,
      env: { ...this.env, ...env },
      stderr: 'inherit',
    });
    return Object.assign(await this.agent(transport, capabilities), { pid: transport.pid });
  }

  async agent(transport, capabilities = {}) {
    const client = new Client({ name: 'test', version: '1' }, { capabilities });
    await client.connect(transport);
    this.cleanups.push(() => client.close());
    return new Agent(client);
  }

  async http(args = [], env = { REHEARSE_TOKEN: TOKEN }) {
    const child = this.spawn(['--http', '--port', '0', ...args], env);
    const url = await until(() => /http:\/\/\S+(?= )/.exec(child.err)?.[0]);
    const headers = { authorization: `Bearer ${TOKEN}` };
    const request = async (line, body) => {
      const [method, route] = line.split(' ');
      const reply = await fetch(url + route, {
        method,
        headers,
        body: body === undefined ? body : JSON.stringify(body),
      });
      return { status: reply.status, body: reply.status === 204 ? null : await reply.json() };
    };
    const api = async (line, body) => {
      const reply = await request(line, body);
      assert.ok(reply.status < 300, `${line}: ${JSON.stringify(reply)}`);
      return reply.body;
    };
    const ended = (id) =>
      until(async () => {
        const results = await api(`GET /api/execution/${id}/results`);
        return results.end_time && results;
      });
    const start = async (test) => {
      const { id } = await api('POST /api/cases/project/default', {
        name: 'case',
        dsl_content: JSON.stringify(Array.isArray(test) ? { steps: test } : test),
      });
      return (await api('POST /api/execution/run', { project_id: 'default', case_id: id })).execution_id;
    };
    const mcp = (token = TOKEN) =>
      this.agent(
        new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
          requestInit: { headers: { authorization: `Bearer ${token}` } },
        }),
      );
    return { url, child, request, api, ended, start, mcp };
  }

  /** The live processes of the browsers that were started in this world. */
  browsers() {
    const all = processes();
    for (const { command, group } of all) if (command.includes(`${this.tmp}/rehearse-profile-`)) this.groups.add(group);
    return all.filter(({ command, group }) => command && this.groups.has(group));
  }
}

export class Agent {
  constructor(client) {
    this.client = client;
  }

  async call(name, input = {}, options = undefined) {
    const { content, isError } = await this.client.callTool({ name, arguments: input }, undefined, options);
    return { text: content[0].text, content, isError: isError === true };
  }

  async ok(name, input, options) {
    const { text, isError } = await this.call(name, input, options);
    assert.ok(!isError, text);
    return text;
  }

  async fails(name, input) {
    const { text, isError } = await this.call(name, input);
    assert.ok(isError, `expected an error, got: ${text}`);
    return text;
  }

  async json(name, input, options) {
    return JSON.parse(await this.ok(name, input, options));
  }

  /** Starts an automated session, and waits until it ends or asks. */
  async task(task, more) {
    const { sessionId } = await this.json('start_automated_session', { task, ...more });
    const say = (action, message) => this.ok('interact_with_session', { sessionId, action, message });
    const monitor = (input) => this.ok('monitor_session', { sessionId, wait: true, ...input });
    return { sessionId, report: await monitor(), monitor, respond: (message) => say('respond', message), say };
  }

  async open(url) {
    const first = await this.ok('start_browser', { url });
    const session = first.slice(0, 36);
    return {
      id: session,
      first,
      ok: (code) => this.ok('run_code', { session, code }),
      fails: (code) => this.fails('run_code', { session, code }),
      value: async (code) =>
        JSON.parse(
          /^Returned: (.*)$/m.exec(await this.ok('run_code', { session, code: `return [await ${code}]` }))[1],
        )[0],
      snapshot: (input) => this.ok('snapshot', { session, ...input }),
      save: (input) => this.json('save_case', { session, name: 'saved', ...input }),
      stop: () => this.call('stop_browser', { session }),
    };
  }
}

export function processes() {
  return fs
    .readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const group = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')[2];
        return [
          { pid: Number(pid), group, command: fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ') },
        ];
      } catch {
        return [];
      }
    });
}

export async function until(condition, seconds = 30) {
  for (const end = Date.now() + seconds * 1000; ; await sleep(15)) {
    const result = await condition();
    if (result) return result;
    assert.ok(Date.now() < end, `timed out waiting for ${condition}`);
  }
}

/** The ref that a snapshot shows after `label`. */
export function refOf(snapshot, label) {
  assert.ok(snapshot.includes(label), `no ${label} in ${snapshot}`);
  return /\[(e\d+)\]/.exec(snapshot.slice(snapshot.indexOf(label)))[1];
}

export const sh = (command, more) => ({ action: 'exec', command, ...more });
export const check = (type, expected, more) => ({ action: 'assert', assertion: { type, expected, ...more } });
export const see = (text, selector = 'body') => check('element_contains_text', text, { selector });
export const go = (url) => ({ action: 'navigate', url });
