// The server, through its several lives on one data folder.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { TOKEN, binary, until } from '../support/world.mjs';
import { descendants, hasFileLimit } from './proc.mjs';

const limitFiles = (pid, bytes) => promisify(execFile)('prlimit', ['--pid', pid, `--fsize=${bytes}:`]);

export class Server {
  constructor(world) {
    this.world = world;
    world.cleanups.push(() => this.stop('SIGKILL'));
  }

  get pid() {
    return this.child.pid;
  }

  /** With SIGXFSZ ignored, a write past the file-size limit fails as on a full disk, instead of ending the process. */
  async start() {
    const env = { ...this.world.env, REHEARSE_TOKEN: TOKEN };
    this.child = spawn('sh', ['-c', 'trap "" XFSZ; exec "$0" --http --port 0', binary], {
      cwd: this.world.dir,
      env,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.exited = once(this.child, 'exit');
    let log = '';
    this.child.stderr.setEncoding('utf8').on('data', (text) => {
      log += text;
    });
    this.url = await until(() => /http:\/\/\S+(?= )/.exec(log)?.[0]);
  }

  async stop(signal) {
    this.url = undefined;
    this.child.kill(signal);
    const [code] = await this.exited;
    return code;
  }

  fillDisk() {
    return limitFiles(this.pid, 0);
  }

  /** Whatever the server started meanwhile has inherited the limit, and may be passing it on or ending. */
  async freeDisk() {
    await limitFiles(this.pid, 'unlimited');
    await until(async () => {
      const limited = descendants(this.pid).filter(({ pid }) => hasFileLimit(pid));
      await Promise.allSettled(limited.map(({ pid }) => limitFiles(pid, 'unlimited')));
      return !limited.length;
    });
  }
}
