// Django's admin site, which is rendered on the server and has many static files, and one user's way through it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const PACKAGES = ['Django==5.2.20', 'asgiref==3.14.0', 'sqlparse==0.6.1'];
// Git and ESLint both skip node_modules.
const venv = `${import.meta.dirname}/node_modules/.cache/django`;
const python = `${venv}/bin/python`;

/** @returns {void} */
function install() {
  if (!fs.existsSync(`${venv}/bin/pip`)) execFileSync('python3', ['-m', 'venv', venv], { stdio: 'inherit' });
  execFileSync(python, ['-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', ...PACKAGES], {
    stdio: 'inherit',
  });
}

/**
 * Starts the development server on loopback. `done()` counts the flows that both renamed their group and signed out.
 * @returns {Promise<import('./apps.mjs').Running>}
 */
export async function start() {
  install();
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'bench-django-'));
  const server = spawn(python, ['-u', `${import.meta.dirname}/django_site.py`, `${dir}/db.sqlite3`], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(server, 'exit').then(() => fs.rmSync(dir, { recursive: true }));
  const url = await new Promise((resolve, reject) => {
    server.stdout.on('data', (text) => /http:/.test(text) && resolve(/http:\/\/[\d.:]+/.exec(text)[0]));
    exited.then(() => reject(new Error('Django did not start')));
  });
  let flows = 0;
  return {
    url,
    done: async () => (flows += await (await fetch(`${url}/collect`)).json()),
    stop: () => {
      server.kill();
      return exited;
    },
  };
}

/** @type {import('./apps.mjs').Flow} */
export const flow = (n) => [
  { goto: '/admin/', see: 'Password' },
  { fill: '#id_username', name: 'Username', text: 'admin' },
  { fill: '#id_password', name: 'Password', text: 'correct horse' },
  { click: '[type=submit]', name: 'Log in', see: 'Site administration', loads: true },
  { click: '#auth-group a', name: 'Groups', see: 'Select group to change', loads: true },
  { click: '.object-tools .addlink', name: 'Add group', see: 'Available permissions', loads: true },
  { fill: '#id_name', name: 'Name', text: `team-${n}-new` },
  { click: '[name=_save]', name: 'Save', see: 'was added successfully', loads: true },
  { fill: '#searchbar', name: 'Search', text: `team-${n}-new` },
  { click: '#changelist-search [type=submit]', name: 'Search', see: '1 result', loads: true },
  { click: '#result_list tbody a', name: `team-${n}-new`, see: 'Available permissions', loads: true },
  { fill: '#id_name', name: 'Name', text: `team-${n}-renamed` },
  { click: '[name=_save]', name: 'Save', see: 'was changed successfully', loads: true },
  { click: '#logout-form button', name: 'Log out', see: 'Logged out' },
];
