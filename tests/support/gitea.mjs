// Starts Gitea on loopback with an empty database, one user and one repository.
import { ok } from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { site } from './site.mjs';
import { until } from './world.mjs';

/** Returns the URL of the server, which stops when `world` closes. The user is `ada`, and the repository `ada/garden`. */
export async function startGitea(world, password) {
  const placeholder = await site();
  placeholder.close();
  const { url } = placeholder;
  const directory = path.join(world.base, 'gitea');
  fs.mkdirSync(directory);
  fs.writeFileSync(
    path.join(directory, 'app.ini'),
    `RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = ${process.getuid() === 0}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${new URL(url).port}
ROOT_URL = ${url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
`,
  );
  const pathArguments = ['--work-path', directory, '--config', path.join(directory, 'app.ini')];
  const options = { cwd: directory, env: { PATH: process.env.PATH, HOME: directory }, stdio: 'ignore' };
  const account = ['--username', 'ada', '--email', 'ada@example.test', '--password', password];
  execFileSync('gitea', [...pathArguments, 'migrate'], options);
  execFileSync(
    'gitea',
    [...pathArguments, 'admin', 'user', 'create', ...account, '--must-change-password=false'],
    options,
  );
  const server = spawn('gitea', [...pathArguments, 'web'], options);
  world.cleanups.push(() => server.kill('SIGKILL') && once(server, 'exit'));
  await until(() => fetch(url).catch(() => null));

  const headers = { authorization: `Basic ${btoa(`ada:${password}`)}`, 'content-type': 'application/json' };
  const body = JSON.stringify({ name: 'garden', auto_init: true });
  ok((await fetch(`${url}/api/v1/user/repos`, { method: 'POST', headers, body })).ok);
  return url;
}
